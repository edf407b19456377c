// Packs the worker and the SDK's workflow thread into one file each, for worker/packed.ts to load.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";
import { trimmedProtos } from "./protos.js";
import { replacing } from "./replacements.js";
import { SDK_EDITS } from "./sdk-edits.js";

const sdk = dirname(createRequire(import.meta.url).resolve("@temporalio/worker"));
const STREAMS = fileURLToPath(new URL("streams.js", import.meta.url));

/** Few runs need them, so they are loaded from where they are installed, when they are first used. */
const UNPACKED = /^(@modelcontextprotocol\/|@agentclientprotocol\/|ipaddr\.js$)/;

/** Fails the build if a new version of the SDK lacks a text. */
function edit({ path }) {
  let contents = readFileSync(path, "utf8");
  for (const [text, replacement] of Object.entries(SDK_EDITS[path.split("@temporalio/").at(-1)])) {
    if (!contents.includes(text)) throw new Error(`${path} no longer has: ${text}`);
    contents = contents.replaceAll(text, replacement);
  }
  return { contents };
}

/** `sdkFolders` hold the code that uses the SDK's protocol definitions. */
function slimming(sdkFolders) {
  return {
    name: "slimming",
    setup(packer) {
      packer.onLoad({ filter: new RegExp(`@temporalio/(${Object.keys(SDK_EDITS).join("|")})$`) }, edit);
      packer.onLoad({ filter: /protos\/json-module\.js$/ }, () => ({ contents: trimmedProtos(sdkFolders) }));
      packer.onLoad({ filter: /\/(@ai-sdk|eventsource-parser)\/.*js$|models\/transport\.js$/ }, ({ path }) => ({
        contents: `import { ReadableStream, TextDecoderStream, TransformStream } from ${JSON.stringify(STREAMS)};
          ${readFileSync(path, "utf8")}`,
      }));
      packer.onResolve({ filter: UNPACKED }, ({ path }) => ({ path, namespace: "unpacked" }));
      packer.onLoad({ filter: /./, namespace: "unpacked" }, ({ path }) => ({
        contents: `module.exports = require("node:module").createRequire(__filename)(${JSON.stringify(path)});`,
      }));
      packer.onResolve({ filter: /\.node$/ }, ({ path }) => ({
        path: join("@temporalio/core-bridge", path),
        external: true,
      }));
    },
  };
}

/** What has run is compiled, so the module is loaded once before its code is kept. The SDK's thread needs a thread. */
async function keepCompiledCode(folder, name) {
  const code = `
    const { workerData: [loader, name, target] } = require("node:worker_threads");
    import(loader).then(({ loadPacked }) => {
      require("node:fs").writeFileSync(target, loadPacked(name).script.createCachedData());
      process.exit();
    });`;
  const workerData = [join(folder, "..", "packed.js"), name, join(folder, `${name}.cjs.code`)];
  await once(new Worker(code, { eval: true, workerData }), "exit");
}

async function pack(folder, name, entry, sdkFolders) {
  await build({
    entryPoints: [entry],
    outfile: join(folder, `${name}.cjs`),
    bundle: true,
    platform: "node",
    format: "cjs",
    minifyWhitespace: true,
    // It reads WebAssembly from beside its own files.
    external: ["source-map"],
    define: { "import.meta.url": "__filename" },
    banner: { js: "(function (module, exports, require, __filename) {" },
    footer: { js: "})" },
    plugins: [replacing, slimming(sdkFolders)],
    logLevel: "error",
  });
  await keepCompiledCode(folder, name);
}

export async function packWorker(dist) {
  const folder = join(dist, "worker", "packed");
  await Promise.all([
    pack(folder, "service", join(dist, "worker", "service.js"), ["worker", "client", "common", "core-bridge"]),
    pack(folder, "thread", join(sdk, "workflow", "workflow-worker-thread.js"), ["worker/workflow", "common"]),
  ]);
}
