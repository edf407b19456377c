import { resolve } from "node:path";
import * as z from "zod";
import { overlapWarning } from "../../control/other-runs.js";
import { startWorker } from "../../control/worker.js";
import { createRun, newFolder } from "../../project/records/create.js";
import { type LoadedScript, loadScript } from "../../project/scripts/saved.js";
import { Git } from "../../project/workspace/git.js";
import type { Json } from "../../protocol/json.js";
import type { RunSetup } from "../../protocol/runs/run.js";
import type { Dialect } from "../../protocol/setup/script.js";
import { prepareEngine } from "../engine.js";
import { type GateOptions, withGateOptions } from "./gate.js";
import { type CostOptions, checkCall, checkOptions, type RunOptions, withCostOptions } from "./options.js";
import { openFolder, type Run } from "./run.js";
import { readSetup } from "./setup.js";

export interface StartOptions extends RunOptions, CostOptions, GateOptions {
  args?: Json;
  dialect?: Dialect;
  /** Answers every agent with a placeholder, and calls no model. */
  rehearse?: boolean;
}

/** Starts a script, given by its file or its saved name. Bad input rejects with a `UsageError`, and starts nothing. */
export async function startRun(fileOrName: string, options: StartOptions = {}): Promise<Run> {
  checkCall(fileOrName, options, { args: z.unknown().optional(), rehearse: z.boolean().optional() });
  checkOptions(options);
  return startScript(
    loadScript({ cwd: resolve(options.cwd ?? "."), pluginDirs: options.pluginDir }, fileOrName),
    options,
  );
}

/** `needsModel` is false for a script that has no agent. */
export async function startScript(
  { script, source }: LoadedScript,
  options: StartOptions & { needsModel?: boolean },
): Promise<Run> {
  const { args, dialect, rehearse = false, onNotice: notify = () => undefined } = options;
  const cwd = resolve(options.cwd ?? ".");
  const setup: RunSetup = {
    ...withGateOptions(withCostOptions(readSetup(cwd, options, notify), options), cwd, options),
    script: { ...script, dialect: dialect ?? script.dialect },
    args,
    baseCommit: await new Git(cwd).commitOf("HEAD"),
  };
  const { fleet } = await prepareEngine(notify);
  const folder = newFolder(cwd, "run", script.name);
  await createRun(folder, { setup: { ...setup, fleet }, source, rehearsal: rehearse });
  const run = openFolder(folder);
  const overlap = overlapWarning(folder);
  if (overlap) notify({ kind: "warning", text: overlap });
  await startWorker(folder);
  return run;
}
