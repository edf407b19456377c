// Packs the worker and the SDK's workflow thread into one file each, for worker/packed.ts to load.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";

const sdk = dirname(createRequire(import.meta.url).resolve("@temporalio/worker"));

/** For what the SDK has no option: by file, each text and what takes its place. */
const EDITS = {
  "workflow/threaded-vm.js": {
    "require.resolve('./workflow-worker-thread')": 'require("node:path").join(__filename, "../../thread.js")',
  },
  "workflow/vm-shared.js": {
    // It takes a stack trace for every promise, for a query that could only ever show the interpreter's host.
    "this.setPromiseHook();": "",
    "const globals = {": "const globals = { pulse: globalThis.pulse,",
  },
  "workflow/vm.js": {
    // Each call with a limit starts a thread. worker/runaway.ts takes its place.
    "timeout: isolateExecutionTimeoutMs,": "",
  },
};

/** Fails the build if a new version of the SDK lacks a text. */
function edit({ path }) {
  let contents = readFileSync(path, "utf8");
  for (const [text, replacement] of Object.entries(EDITS[relative(sdk, path)] ?? {})) {
    if (!contents.includes(text)) throw new Error(`${path} no longer has: ${text}`);
    contents = contents.replaceAll(text, replacement);
  }
  return { contents };
}

const adaptSdk = {
  name: "adapt the SDK",
  setup(packer) {
    packer.onLoad({ filter: new RegExp(`@temporalio/worker/lib/(${Object.keys(EDITS).join("|")})$`) }, edit);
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
