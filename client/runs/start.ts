import { resolve } from "node:path";
import * as z from "zod";
import { overlapWarning } from "../../control/other-runs.js";
import { startWorker } from "../../control/worker.js";
import { createRun, type NewRun, newFolder } from "../../project/records/create.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { checkArgs } from "../../project/scripts/args.js";
import type { LoadedScript } from "../../project/scripts/load.js";
import { loadScript } from "../../project/scripts/saved.js";
import { Git } from "../../project/workspace/git.js";
import { UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import { checkAnswers } from "../../protocol/rehearsal/answers.js";
import type { StartOptions } from "../../protocol/runs/options.js";
import type { RunSetup } from "../../protocol/runs/run.js";
import type { CompiledScript } from "../../protocol/setup/script.js";
import { prepareEngine } from "../engine.js";
import { withGateOptions } from "./gate.js";
import { checkCall, checkOptions, withCostOptions } from "./options.js";
import { checkRemoteAgents } from "./remote-roles.js";
import { openFolder, type Run } from "./run.js";
import { readSetup } from "./setup.js";

/** `needsModel` is false for a script that has no agent. */
type ScriptOptions = StartOptions & { needsModel?: boolean };

/** Starts a script, given by its file or its saved name. Bad input rejects with a `UsageError`, and starts nothing. */
export async function startRun(fileOrName: string, options: StartOptions = {}): Promise<Run> {
  checkCall(fileOrName, options, {
    args: z.unknown().optional(),
    rehearse: z.boolean().optional(),
    answers: z.unknown().optional(),
  });
  checkOptions(options);
  return startScript(
    await loadScript({ cwd: resolve(options.cwd ?? "."), pluginDirs: options.pluginDir }, fileOrName),
    options,
  );
}

/** Reads all that a run of the script is given. It starts nothing. */
export async function readRunSetup(script: CompiledScript, options: ScriptOptions): Promise<RunSetup> {
  const { answers, dialect, onNotice: notify = () => undefined } = options;
  if (answers !== undefined) {
    if (!options.rehearse) throw new UsageError("--answers is for a rehearsal. Add --rehearse, or leave it out.");
    checkAnswers(answers);
  }
  const args = await checkArgs(script, options, notify);
  const cwd = resolve(options.cwd ?? ".");
  const setup = {
    ...withGateOptions(withCostOptions(readSetup(cwd, options, notify), options), cwd, options),
    script: { ...script, dialect: dialect ?? script.dialect },
    args,
    answers,
    baseCommit: await new Git(cwd).commitOf("HEAD"),
  };
  if (!options.rehearse) checkRemoteAgents(setup);
  return setup;
}

/** Creates the run's records in `folder`, and starts its worker. */
export async function launchRun(folder: RunFolder, { setup, ...more }: NewRun, notify: Notify): Promise<Run> {
  const { fleet } = await prepareEngine(notify);
  await createRun(folder, { setup: { ...setup, fleet }, ...more });
  const run = openFolder(folder);
  const overlap = overlapWarning(folder);
  if (overlap) notify({ kind: "warning", text: overlap });
  await startWorker(folder);
  return run;
}

export async function startScript({ script, source }: LoadedScript, options: ScriptOptions): Promise<Run> {
  const { cwd = ".", rehearse = false, onNotice: notify = () => undefined } = options;
  const setup = await readRunSetup(script, options);
  return launchRun(newFolder(resolve(cwd), "run", script.name), { setup, source, rehearsal: rehearse }, notify);
}
