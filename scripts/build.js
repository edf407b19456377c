// Compiles the package into dist/, with the workflow bundle, so that no run has to bundle at start-up.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { buildSync } from "esbuild";
import { packEntries } from "./pack/entries.js";
import { packWorker } from "./pack/worker.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");
const require = createRequire(import.meta.url);

function compile() {
  const tsc = join(dirname(require.resolve("typescript/package.json")), "bin", "tsc");
  execFileSync(process.execPath, [tsc], { cwd: root, stdio: "inherit" });
  chmodSync(join(dist, "cli", "main.js"), 0o755);
}

function writeInterpreterAssets() {
  const encoded = (file) => readFileSync(require.resolve(`quickjs-wasi/${file}`), "base64");
  const [{ text }] = buildSync({
    entryPoints: [join(dist, "workflows", "script", "guest", "main.js")],
    bundle: true,
    write: false,
    format: "iife",
    globalName: "prelude",
    minifyWhitespace: true,
  }).outputFiles;
  const assets = {
    INTERPRETER: encoded("quickjs.wasm"),
    EXTENSIONS: { url: encoded("url.so"), structured_clone: encoded("structured-clone.so") },
    PRELUDE: `(runner) => { "use strict"; ${text}; return prelude.guest; }`,
  };
  const lines = Object.entries(assets).map(([name, value]) => `export const ${name} = ${JSON.stringify(value)};\n`);
  writeFileSync(join(dist, "workflows", "script", "assets.js"), lines.join(""));
}

/** Each look at a global of the sandbox is a call out of JavaScript, so those that never change are read once. */
const FIXED_GLOBALS =
  "Array, Boolean, DataView, Error, Infinity, JSON, Map, Math, Number, Object, Promise, Set, String, Symbol, Uint8Array, globalThis, undefined";

async function bundleWorkflows() {
  const { code } = await bundleWorkflowCode({
    workflowsPath: join(dist, "workflows", "index.js"),
    logger: new DefaultLogger("WARN"),
  });
  // The SDK insists on an inline source map, and the real one costs each worker tens of megabytes.
  const emptyMap = JSON.stringify({ version: 3, file: "workflows.js", sources: [], names: [], mappings: "" });
  const withoutMap = code.slice(0, code.lastIndexOf("//# sourceMappingURL="));
  const path = join(dist, "worker", "workflows.bundle.js");
  writeFileSync(`${path}.id`, hash("sha256", withoutMap).slice(0, 16));
  writeFileSync(
    path,
    `${withoutMap.replace("\n", `\n{ const { ${FIXED_GLOBALS} } = this;\n`)} }\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(emptyMap).toString("base64")}`,
  );
}

rmSync(dist, { recursive: true, force: true });
compile();
writeInterpreterAssets();
await packWorker(dist);
await packEntries(dist);
await bundleWorkflows();
