import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { reusableEntries } from "../project/records/journal.js";
import type { RecordActivities } from "../protocol/activities.js";
import type { Outcome, ScriptCall } from "../protocol/calls.js";
import { UsageError } from "../protocol/errors.js";
import { NO_USAGE } from "../protocol/usage.js";
import type { RunContext } from "./run-context.js";

/** A relative path is tried from the working directory, then from the calling script's folder. */
async function loadChildScript(cwd: string, { target, from }: ScriptCall): Promise<Outcome> {
  const { loadSavedScript, loadScriptFile } = await import("../project/scripts/saved.js");
  const locate = (path: string): string => {
    const beside = resolve(dirname(from.path), path);
    return !existsSync(resolve(cwd, path)) && existsSync(beside) ? beside : resolve(cwd, path);
  };
  try {
    const { script } =
      "name" in target ? loadSavedScript(cwd, target.name) : loadScriptFile(cwd, locate(target.scriptPath));
    return { kind: "completed", json: JSON.stringify(script), usage: NO_USAGE };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return { kind: "failed", cause: "invalid", error: error.message, usage: NO_USAGE };
  }
}

export function recordActivities({ writer, folder, setup, cwd }: RunContext): Omit<RecordActivities, "closeRun"> {
  return {
    openRun() {
      const { script, args, limits } = setup;
      const { pass } = writer;
      return Promise.resolve({ script, args, limits, pass, journal: reusableEntries(folder.journal(), pass) });
    },
    loadScript: (call) => loadChildScript(cwd, call),
    record: (batch) => writer.record(batch),
  };
}
