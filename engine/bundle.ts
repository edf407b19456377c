import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { packagePath } from "../project/paths.js";

/**
 * The interpreter's extensions use a WebAssembly feature that Node 20 keeps behind a flag. Call it once the threads have
 * loaded: after a change of flags, V8 compiles Node's own modules anew.
 */
export function enableInterpreter(): void {
  // With V8's own budget, a short run spends a fifth of its processor time on optimising code that it hardly uses.
  setFlagsFromString("--wasm-tiering-budget=2000000000");
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--experimental-wasm-extended-const");
}

/** The workflow code, which the build has bundled. */
export function loadBundle(): { code: string } {
  return { code: readFileSync(packagePath("dist", "workflows.bundle.js"), "utf8") };
}

/** A hash of the built code, as it is installed now. */
export function installedBuildId(): string {
  return readFileSync(packagePath("dist", "build-id"), "utf8");
}

let loadedId: string | undefined;

/** The build that this process runs. An execution can be replayed only by the build that started it. */
export function buildId(): string {
  loadedId ??= installedBuildId();
  return loadedId;
}
