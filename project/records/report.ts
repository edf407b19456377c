import type { InboxItem } from "../../protocol/runs/orders.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import { stateAfter } from "../../protocol/sessions/changes.js";
import { awaitedRun } from "../../protocol/sessions/state.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { sumUsage } from "../../protocol/work/usage.js";
import type { RunFolder } from "./run-folder.js";

/** A run's events added up, with what its unfinished tasks have cost so far. */
export function readProgress(folder: RunFolder): RunProgress {
  const progress = RunProgress.of(folder.events().entries);
  for (const id of progress.unfinished) {
    const usage = usageOf(folder.transcript(id));
    progress.spending.set(id, usage);
    const task = progress.tasks.get(id);
    if (task) task.usage = usage;
  }
  return progress;
}

export interface InboxEntry extends InboxItem {
  runId: string;
  /** The label of the task that asks. */
  label: string;
}

/** What waits for a person, and has not been decided. */
export function readInbox(folder: RunFolder): InboxEntry[] {
  const orders = folder.orders();
  const { inbox, tasks } = RunProgress.of(folder.events().entries);
  return [...inbox.values()]
    .filter(({ id }) => !orders.decisionOn(id))
    .map((item) => ({ ...item, runId: folder.runId, label: tasks.get(item.task)?.label ?? "" }));
}

export function readStatus(folder: RunFolder): RunStatus {
  // The lock is read first: a worker ends its run before it lets go.
  const isHeld = folder.lock.holder() !== undefined;
  const { ended, paused } = folder.manifest();
  if (ended) return ended.status;
  if (paused) return "paused";
  return !isHeld ? "interrupted" : readInbox(folder).length > 0 ? "waiting" : "running";
}

export function buildReport(folder: RunFolder, progress: RunProgress, status: RunStatus): RunReport {
  const { runId, name, rehearsal, paused } = folder.manifest();
  const agents = [...progress.tasks.values()].filter(({ kind }) => kind === "agent");
  return {
    runId,
    name,
    status,
    rehearsal,
    value: null,
    usage: sumUsage(progress.spending.values()),
    agents: {
      total: agents.length,
      completed: agents.filter(({ state }) => state === "completed").length,
      failed: agents.filter(({ state }) => state === "failed" || state === "rejected").length,
      reused: agents.filter(({ reused }) => reused).length,
    },
    failures: progress.failures,
    branches: [],
    paused: status === "paused" ? paused : undefined,
  };
}

/** The result of a run that has ended, or else how far it has come. */
export function readReport(folder: RunFolder): RunReport {
  const status = readStatus(folder);
  return folder.manifest().ended ? folder.required("result") : buildReport(folder, readProgress(folder), status);
}

export function runAwaitedBy(session: RunFolder): RunFolder | undefined {
  const id = awaitedRun(stateAfter(session.events().entries));
  return id === undefined ? undefined : session.runBeside(id);
}

export function sessionAwaiting(run: RunFolder): RunFolder | undefined {
  const { session: id } = run.manifest();
  const session = id === undefined ? undefined : run.runBeside(id, "session");
  return session && runAwaitedBy(session)?.runId === run.runId ? session : undefined;
}
