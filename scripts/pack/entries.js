import { join } from "node:path";
import { build } from "esbuild";
import { replacing } from "./replacements.js";

/** They are large and seldom needed, or read files from beside their own. */
const LOADED_AS_THEY_ARE = [
  "@temporalio/*",
  "@modelcontextprotocol/*",
  "@earendil-works/pi-tui",
  "@pydantic/genai-prices",
  "open",
  "sucrase",
];

/** Replaces each process's entry point with a few chunks, which load in half the time of the modules in them. */
export async function packEntries(dist) {
  await build({
    entryPoints: ["cli/main.js", "worker/main.js", "worker/thread.js"].map((entry) => join(dist, entry)),
    outdir: dist,
    allowOverwrite: true,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    platform: "node",
    format: "esm",
    external: LOADED_AS_THEY_ARE,
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
    plugins: [replacing],
    logLevel: "error",
  });
}
