import { applyGate } from "../../protocol/findings/gate.js";
import type { InboxEntry } from "../../protocol/runs/control.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import { buildReport } from "../../protocol/runs/report.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import { stateAfter } from "../../protocol/sessions/reducer.js";
import { awaitedRun } from "../../protocol/sessions/state.js";
import { changedPaths } from "../../protocol/work/changes.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import { changesBy } from "./changes.js";
import type { RunFolder } from "./run-folder.js";

/** Computes a run's progress from its events, including what its unfinished tasks have cost so far. */
export function readProgress(folder: RunFolder, events = folder.events().entries): RunProgress {
  const progress = RunProgress.of(events);
  for (const id of progress.unfinished) progress.spend(id, usageOf(folder.transcript(id)));
  if (!folder.lock.holder()) progress.halt();
  return progress;
}

/** Returns the run's questions and approval requests that are still undecided. */
export function readInbox(folder: RunFolder): InboxEntry[] {
  return undecided(folder, RunProgress.of(folder.events().entries));
}

/** The same, for a caller that already follows the events. */
export function undecided(folder: RunFolder, { inbox, tasks }: RunProgress): InboxEntry[] {
  const controls = folder.controls();
  return [...inbox.values()]
    .filter(({ id }) => !controls.decisionOn(id))
    .map((item) => ({ ...item, runId: folder.runId, label: tasks.get(item.task)?.label ?? "" }));
}

export function readStatus(folder: RunFolder, isWaiting = (): boolean => readInbox(folder).length > 0): RunStatus {
  // Read the lock first: a worker records the run's end before it releases the lock.
  const isHeld = folder.lock.holder() !== undefined;
  const { ended, paused } = folder.manifest();
  if (ended) return ended.status;
  if (paused) return "paused";
  return !isHeld ? "interrupted" : isWaiting() ? "waiting" : "running";
}

/** What a result lacks if an older stepflow wrote it. */
const LATER_FIELDS = { saved: NO_USAGE, stale: [], changes: [], findings: [], refusals: [], warnings: [] };

/** The report as the events give it, without the result and the branches. */
export function reportSoFar(folder: RunFolder, progress: RunProgress, status: RunStatus): RunReport {
  const report = { ...buildReport(folder.manifest(), progress, status), changes: changedPaths(changesBy([folder])) };
  return applyGate(report, folder.setup());
}

/** Returns the result of a run that has ended, or else its progress so far. */
export function readReport(folder: RunFolder): RunReport {
  const status = readStatus(folder);
  if (!folder.manifest().ended) return reportSoFar(folder, readProgress(folder), status);
  const result = folder.required<Omit<RunReport, keyof typeof LATER_FIELDS>>("result");
  // The first spread keeps the order of the keys.
  return { ...result, ...LATER_FIELDS, ...result };
}

export function runAwaitedBy(session: RunFolder): RunFolder | undefined {
  const id = awaitedRun(stateAfter(session.events().entries));
  const run = id === undefined ? undefined : session.runBeside(id);
  return run?.exists() ? run : undefined;
}

export function sessionAwaiting(run: RunFolder): RunFolder | undefined {
  const { session: id } = run.manifest();
  const session = id === undefined ? undefined : run.runBeside(id, "session");
  return session && runAwaitedBy(session)?.runId === run.runId ? session : undefined;
}
