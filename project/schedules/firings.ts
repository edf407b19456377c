// Decides whether a schedule is due, and records what came of it.
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Firing, Schedule } from "../../protocol/schedules/schedule.js";
import { runFolder } from "../records/create.js";
import { isFolder } from "../system/files.js";
import type { ScheduleFolder } from "./store.js";

export type FiringResult = Pick<Firing, "outcome" | "runId" | "cause">;

/** Carries a firing out. `dueAt` is unset for one that a person has triggered. It may throw. */
export type Fire = (schedule: Schedule, dueAt: string | undefined) => Promise<FiringResult>;

export function checkFolder({ cwd }: Schedule): void {
  if (!isFolder(cwd)) throw new UsageError(folderIsGone(cwd));
}

export function folderIsGone(folder: string): string {
  return `Its folder ${folder} is gone. Restore it, or remove the schedule and add it in the new place.`;
}

/** The time for which the schedule is due, if it is. */
export function dueTime(folder: ScheduleFolder, schedule: Schedule): string | undefined {
  const nextAt = folder.nextAt(schedule);
  return schedule.isPaused || nextAt > Date.now() ? undefined : new Date(nextAt).toISOString();
}

/** The schedule's runs that still exist, with the one that it has just started. */
function runsWith(folder: ScheduleFolder, { cwd }: Schedule, started: string | undefined): string[] {
  const runs = [...new Set([started ?? [], folder.log().runs].flat())];
  // A project that cannot be reached now may come back.
  return isFolder(cwd) ? runs.filter((id) => runFolder(cwd, id).exists()) : runs;
}

async function fireAndRecord(
  folder: ScheduleFolder,
  schedule: Schedule,
  dueAt: string | undefined,
  fire: Fire,
): Promise<Firing> {
  const at = new Date().toISOString();
  const result = await fire(schedule, dueAt).catch(
    (error: unknown): FiringResult => ({ outcome: "failed", cause: messageOf(error) }),
  );
  const { outcome, runId } = result;
  const runs = runsWith(folder, schedule, outcome === "skipped" ? undefined : runId);
  // One firing stands for all the times that have passed. A trigger that started nothing stands for none.
  const isSpent = dueAt !== undefined || result.cause === undefined;
  return folder.record({ at, dueAt, ...result }, isSpent ? { runs, firedUntil: at } : { runs });
}

/** Fires the schedule if it is due. After a crash on the way, it is due for the same time again. */
export function fireIfDue(folder: ScheduleFolder, fire: Fire): Promise<void> {
  return folder.lock.hold(async () => {
    const schedule = folder.read();
    const dueAt = schedule && dueTime(folder, schedule);
    if (schedule && dueAt) await fireAndRecord(folder, schedule, dueAt, fire);
  });
}

export function fireNow(folder: ScheduleFolder, fire: Fire): Promise<Firing> {
  return folder.lock.hold(() => fireAndRecord(folder, folder.required(), undefined, fire));
}

/** Records, once for each time, that the schedule is due and nothing can fire it. It stays due. */
export function recordDelay(folder: ScheduleFolder, cause: string): Promise<void> {
  const unrecorded = (): string | undefined => {
    const schedule = folder.read();
    const dueAt = schedule && dueTime(folder, schedule);
    return folder.log().firings.some((firing) => firing.dueAt === dueAt) ? undefined : dueAt;
  };
  if (!unrecorded()) return Promise.resolve();
  return folder.lock.hold(async () => {
    const dueAt = unrecorded();
    if (dueAt) await folder.record({ at: new Date().toISOString(), dueAt, outcome: "delayed", cause }, {});
  });
}
