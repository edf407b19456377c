import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { packagePath } from "../project/paths.js";

/** The interpreter's extensions use a WebAssembly feature that Node 20 keeps behind a flag. */
export function enableInterpreter(): void {
  // With V8's own budget, a short run spends a fifth of its processor time on optimising code that it hardly uses.
  setFlagsFromString("--wasm-tiering-budget=2000000000");
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--experimental-wasm-extended-const");
}

/** The workflow code, bundled at build time. An execution can be replayed only by the `build` that started it. */
export function loadBundle(): { code: string; build: string } {
  const path = packagePath("dist", "worker", "workflows.bundle.js");
  return { code: readFileSync(path, "utf8"), build: readFileSync(`${path}.id`, "utf8") };
}
