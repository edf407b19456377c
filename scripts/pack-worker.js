// Packs the worker and the SDK's workflow thread into one file each, for worker/packed.ts to load.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";

const sdk = dirname(createRequire(import.meta.url).resolve("@temporalio/worker"));

/** Fails the build if a new version of the SDK starts its thread in another way. */
function redirectThread({ path }) {
  const [before, after] = readFileSync(path, "utf8").split("require.resolve('./workflow-worker-thread')");
  if (after === undefined) throw new Error(`${path} no longer names the workflow thread as it did.`);
  return { contents: `${before}require("node:path").join(__filename, "../../thread.js")${after}` };
}

const adaptSdk = {
  name: "adapt the SDK",
  setup(packer) {
    packer.onLoad({ filter: /workflow.threaded-vm\.js$/ }, redirectThread);
    packer.onResolve({ filter: /\.node$/ }, ({ path }) => ({
      path: join("@temporalio/core-bridge", path),
      external: true,
    }));
    // Workflows are bundled at build time, so a worker has no use for webpack.
    packer.onLoad({ filter: /workflow.bundler\.js$/ }, () => ({ contents: "" }));
  },
};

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

export async function packWorker(dist) {
  const folder = join(dist, "worker", "packed");
  const entryPoints = {
    serve: join(dist, "worker", "serve.js"),
    thread: join(sdk, "workflow", "workflow-worker-thread.js"),
  };
  await build({
    entryPoints,
    outdir: folder,
    outExtension: { ".js": ".cjs" },
    bundle: true,
    platform: "node",
    format: "cjs",
    minifyWhitespace: true,
    // It reads WebAssembly from beside its own files.
    external: ["source-map"],
    define: { "import.meta.url": "__filename" },
    banner: { js: "(function (module, exports, require, __filename) {" },
    footer: { js: "})" },
    plugins: [adaptSdk],
    logLevel: "error",
  });
  await Promise.all(Object.keys(entryPoints).map((name) => keepCompiledCode(folder, name)));
}
