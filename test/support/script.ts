import { join } from "node:path";
import { testWorkflow } from "stepflow/testing";
import { ROOT } from "./machine.js";
import { scratchFolder } from "./project.js";

/** Runs a script through `stepflow/testing`, in a folder of its own that also holds `files`. */
export function testScript(source, { files, ...options } = {}) {
  return testWorkflow("script.js", { cwd: scratchFolder({ ...files, "script.js": source }), ...options });
}

/** Answers that give each agent its prompt back, as the stand-in model does. */
export const ECHO = { "*": ({ prompt }) => prompt && `<${prompt}>` };

export const errorsOf = ({ failures }) => failures.map(({ error }) => error);
export const labelsOf = ({ calls }, kind) => calls.flatMap((call) => (!kind || call.kind === kind ? call.label : []));

/** Runs a bundled workflow by its path, which no saved script of the user's can hide, in a folder that holds `files`. */
export function testBundled(name, { files, ...options } = {}) {
  return testWorkflow(join(ROOT, "examples/bundled", `${name}.js`), { cwd: scratchFolder(files), ...options });
}

export const PASSES = { exitCode: 0 };
export const FAILS = { exitCode: 1 };
export const FAILURE = { $fail: "Overloaded." };
export const inTurn = (...answers) => ({ $sequence: answers });

export const promptOf = ({ calls }, label) => calls.findLast((call) => call.label === label).prompt;
