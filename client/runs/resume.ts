import { resolve } from "node:path";
import * as z from "zod";
import { overlapWarning } from "../../control/other-runs.js";
import { pauseRun } from "../../control/pause.js";
import { checkResumable, prepareResume, shouldBeRunning } from "../../control/resume.js";
import { startWorker } from "../../control/worker.js";
import { withOwnFiles } from "../../project/changes/own-files.js";
import { findRun } from "../../project/records/catalog.js";
import { sessionAwaiting } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { checkArgs } from "../../project/scripts/args.js";
import { loadScript } from "../../project/scripts/saved.js";
import type { ResumeOptions, RunOptions } from "../../protocol/runs/options.js";
import { STALE_CHOICES } from "../../protocol/work/changes.js";
import { prepareEngine } from "../engine.js";
import { findTask } from "../inspect.js";
import { warnOfDrift } from "./drift.js";
import { withGateOptions } from "./gate.js";
import { checkCall, checkOptions, withCostOptions } from "./options.js";
import { openFolder, type Run } from "./run.js";
import { pluginDirsFor, renewSetup } from "./setup.js";

/** Lifts a session's pause and reloads its settings. A running worker is kept if the settings are unchanged. */
export async function readySession(session: RunFolder, options: RunOptions): Promise<void> {
  const { onNotice: notify = () => undefined } = options;
  const setup = { ...renewSetup(session, options, notify), fleet: (await prepareEngine(notify)).fleet };
  await prepareResume(session, { setup, areUrgent: JSON.stringify(setup) !== JSON.stringify(session.setup()) }, notify);
}

/** `retried` is the id of a task to retry. It starts a new pass, even if the run has not ended. */
export async function resumeFolder(folder: RunFolder, options: ResumeOptions, retried?: string): Promise<Run> {
  checkResumable(folder);
  const { onNotice: notify = () => undefined, script, rerun = [], args, stale } = options;
  const cwd = resolve(options.cwd ?? ".");
  const edited =
    script === undefined ? undefined : await loadScript({ cwd, pluginDirs: pluginDirsFor(folder, options) }, script);
  const discarded = rerun.map((reference) => findTask(folder, reference).id);
  const isRetry = retried !== undefined || edited !== undefined || args !== undefined || discarded.length > 0;
  const areUrgent = checkOptions(options) || isRetry || stale !== undefined;
  const session = sessionAwaiting(folder);
  if (areUrgent || !shouldBeRunning(folder) || !folder.worker()) {
    const before = folder.runSetup();
    const given = args === undefined ? before : options;
    const isChanged = edited !== undefined || args !== undefined;
    const renewed = withGateOptions(withCostOptions(renewSetup(folder, options, notify), options), cwd, options);
    const setup = {
      ...renewed,
      script: edited ? { ...edited.script, dialect: before.script.dialect } : before.script,
      args: isChanged ? await checkArgs(edited?.script ?? before.script, given, notify) : before.args,
      ownFiles: withOwnFiles(renewed.ownFiles, folder.projectRoot, ...(edited ? [edited.script.path] : [])),
    };
    if (!edited) warnOfDrift(folder, cwd, notify);
    const { fleet } = await prepareEngine(notify);
    // Pause the session first. Otherwise its run's pause could reach it only after both have been resumed.
    if (session?.worker() && (areUrgent || !shouldBeRunning(folder))) await pauseRun(session);
    await prepareResume(
      folder,
      { setup: { ...setup, fleet }, areUrgent, edited, discarded, isRetry, retried, onStale: stale },
      notify,
    );
  }
  const run = openFolder(folder);
  const overlap = folder.worker() ? undefined : overlapWarning(folder);
  if (overlap) notify({ kind: "warning", text: overlap });
  await startWorker(folder);
  if (session) await readySession(session, { ...options, onNotice: undefined }).then(() => startWorker(session));
  return run;
}

export async function resumeRun(reference: string, options: ResumeOptions = {}): Promise<Run> {
  checkCall(reference, options, {
    script: z.string().optional(),
    rerun: z.array(z.string()).optional(),
    args: z.unknown().optional(),
    stale: z.enum(STALE_CHOICES).optional(),
  });
  return resumeFolder(findRun(resolve(options.cwd ?? "."), reference), options);
}
