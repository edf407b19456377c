import { testWorkflow } from "stepflow/testing";
import { scratchFolder } from "./project.js";

/** Runs a script through `stepflow/testing`, in a folder of its own that also holds `files`. */
export function testScript(source, { files, ...options } = {}) {
  return testWorkflow("script.js", { cwd: scratchFolder({ ...files, "script.js": source }), ...options });
}

/** Answers that give each agent its prompt back, as the stand-in model does. */
export const ECHO = { "*": ({ prompt }) => prompt && `<${prompt}>` };

export const errorsOf = ({ failures }) => failures.map(({ error }) => error);
export const labelsOf = ({ calls }, kind) => calls.flatMap((call) => (!kind || call.kind === kind ? call.label : []));
