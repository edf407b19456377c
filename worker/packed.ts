import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Script } from "node:vm";
import { packagePath } from "../project/paths.js";
import { unlessMissing } from "../project/system/files.js";

/**
 * Loads a module that the build has packed with its dependencies into one file, with the code that V8 compiled for it
 * then. Loading the Temporal SDK file by file is most of what a short run costs. V8 ignores another version's code.
 */
export function loadPacked(name: string): { exports: unknown; script: Script } {
  const filename = packagePath("dist", "worker", "packed", `${name}.cjs`);
  const script = new Script(readFileSync(filename, "utf8"), {
    filename,
    cachedData: unlessMissing(() => readFileSync(`${filename}.code`)),
  });
  // What could not be packed is the SDK's own, so it is looked for from there.
  const require = createRequire(createRequire(filename).resolve("@temporalio/worker"));
  const module = { exports: {} };
  (script.runInThisContext() as (...given: unknown[]) => void)(module, module.exports, require, filename);
  return { exports: module.exports, script };
}
