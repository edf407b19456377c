import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";

/** The workflow code, bundled at build time. An execution can be replayed only by the `build` that started it. */
export function loadBundle(): { code: string; build: string } {
  // The interpreter's extensions use a WebAssembly feature that Node 20 keeps behind a flag.
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--experimental-wasm-extended-const");
  const code = readFileSync(new URL("workflows.bundle.js", import.meta.url), "utf8");
  return { code, build: hash("sha256", code).slice(0, 16) };
}
