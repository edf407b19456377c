// Compiles the package into dist/, with the workflow bundle, so that no run has to bundle at start-up.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { build, buildSync } from "esbuild";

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

/** Temporal's SDK and these others find files beside their own, or are large and seldom needed. */
const UNBUNDLED = [
  "@temporalio/*",
  "@modelcontextprotocol/*",
  "@agentclientprotocol/*",
  "@a2a-js/*",
  "@earendil-works/pi-tui",
  "@pydantic/genai-prices",
  "esbuild",
  "open",
  "sucrase",
];

/** Replaces a process's entry point with a few chunks, which load in half the time of the modules in them. */
async function bundleEntryPoint(folder, options) {
  const { outputFiles } = await build({
    entryPoints: [join(dist, folder, "main.js")],
    outdir: join(dist, folder),
    bundle: true,
    platform: "node",
    minifyWhitespace: true,
    lineLimit: 200,
    external: UNBUNDLED,
    allowOverwrite: true,
    write: false,
    logLevel: "error",
    ...options,
  });
  for (const { path, contents } of outputFiles) writeFileSync(path, contents);
  return outputFiles.map((file) => file.hash);
}

const AS_MODULES = {
  format: "esm",
  splitting: true,
  chunkNames: "chunk-[hash]",
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
};
/** To import the SDK from a module, Node would parse each of its entry files twice. */
const AS_COMMONJS = { format: "cjs", outExtension: { ".js": ".cjs" }, define: { "import.meta.url": "__filename" } };

async function bundleWorkflows() {
  const { code } = await bundleWorkflowCode({
    workflowsPath: join(dist, "workflows", "index.js"),
    logger: new DefaultLogger("WARN"),
    // The SDK insists on an inline source map, and a full one costs each worker tens of megabytes.
    webpackConfigHook: (config) => ({ ...config, devtool: "inline-nosources-cheap-source-map" }),
  });
  writeFileSync(join(dist, "workflows.bundle.js"), code);
  return code;
}

/** The dashboard's page, with its libraries, as one script and one style sheet. */
async function bundlePage() {
  const { outputFiles } = await build({
    entryPoints: { page: join(root, "dashboard", "page", "main.tsx") },
    outdir: join(dist, "dashboard"),
    bundle: true,
    minify: true,
    target: "es2023",
    write: false,
    logLevel: "error",
  });
  for (const { path, contents } of outputFiles) writeFileSync(path, contents);
  return outputFiles.map((file) => file.hash);
}

rmSync(dist, { recursive: true, force: true });
compile();
writeInterpreterAssets();
const outputs = await Promise.all([
  ...["cli", "host", "host/schedules/worker", "worker", "dashboard/server", "testing"].map((folder) =>
    bundleEntryPoint(folder, AS_MODULES),
  ),
  bundleEntryPoint("worker/temporal", AS_COMMONJS),
  bundleWorkflows(),
  bundlePage(),
]);
writeFileSync(join(dist, "build-id"), hash("sha256", outputs.join()).slice(0, 16));
