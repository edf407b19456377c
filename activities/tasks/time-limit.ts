import { join } from "node:path";
import pLimit from "p-limit";
import { readJson, writeJson } from "../../project/system/files.js";
import { formatDuration } from "../../protocol/text.js";
import type { TaskContext } from "./context.js";

const CHECK_EVERY_MS = 100;
/** A crash forgets at most this much of an agent's time. */
const SAVE_EVERY_MS = 1000;

/** How long an agent has worked since the end that is at the line `after` of its transcript, or -1. */
interface WorkTime {
  after: number;
  workedMs: number;
}

/** Enforces an agent's `timeoutMs`. The time is kept in the records, so it adds up across pauses, crashes and machines. */
export async function withTimeLimit<T>(context: TaskContext, work: () => Promise<T>): Promise<T> {
  const { run, task, transcript, control } = context;
  const { timeoutMs } = task.options;
  if (timeoutMs === undefined) return work();
  const path = join(run.folder.file("workTimes"), `${task.id}.json`);
  // An agent that has ended and is tried again gets its full time again.
  const after = transcript.entries.findLastIndex(({ kind }) => kind === "end");
  const saved = transcript.hasBegun(task.notBefore) ? readJson<WorkTime>(path) : undefined;
  const offsetMs = (saved?.after === after ? saved.workedMs : 0) - control.workedMs;
  const workedMs = (): number => Math.round(offsetMs + control.workedMs);
  const inOrder = pLimit(1);
  // On a full disk, the time is saved once there is room again.
  const save = (): Promise<void> =>
    inOrder(() => writeJson(path, { after, workedMs: workedMs() } satisfies WorkTime)).catch(() => undefined);
  const check = (): void => {
    if (workedMs() < timeoutMs) return;
    control.suspend({ reason: "timeout", error: `The agent timed out after ${formatDuration(timeoutMs)} of work.` });
  };
  const timers = [setInterval(check, CHECK_EVERY_MS), setInterval(() => void save(), SAVE_EVERY_MS)];
  try {
    check();
    return await work();
  } finally {
    for (const timer of timers) clearInterval(timer);
    await save();
  }
}
