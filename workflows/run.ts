import type { RunInput } from "../protocol/runs/activities.js";
import { local } from "./activities.js";
import { ScriptDriver } from "./driver.js";
import { execute } from "./execution.js";

/** Runs a script from its top. Gives the run's status. */
export async function run(input: RunInput): Promise<string> {
  const opened = await local.openRun();
  return execute({ ...opened, ...input }, (supervisor, recorder) =>
    new ScriptDriver(opened, supervisor, recorder).drive(input.historyLimit),
  );
}
