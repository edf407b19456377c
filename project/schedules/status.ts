// Reads the schedules as they are now, from files alone.
import type { RunStatus } from "../../protocol/runs/status.js";
import type { Firing, Schedule } from "../../protocol/schedules/schedule.js";
import type { Timing } from "../../protocol/schedules/timing.js";
import { projectRoot } from "../paths.js";
import { runFolder } from "../records/create.js";
import { readStatus } from "../records/report.js";
import { isAlive } from "../system/processes.js";
import { lostEnvironment, readServiceRecord } from "./service-record.js";
import { type StoredSchedule, storedSchedules } from "./store.js";

/** A schedule that has been due for this long is not being fired, whatever the host has recorded. */
const OVERDUE_MS = 120_000;

export interface ScheduleStatus {
  name: string;
  /** The project's root. */
  project: string;
  script: string;
  timing: Timing;
  /** Nothing fires an `interrupted` schedule now. It catches up when it goes on. */
  state: "active" | "paused" | "interrupted";
  /** Why it is interrupted, and what to do. */
  cause?: string;
  /** `null` while it is paused. A time in the past is a firing that is still due. */
  nextAt: string | null;
  /** The latest, newest first. `runStatus` is unset if the run's records are gone. */
  firings: (Firing & { runStatus?: RunStatus })[];
}

function whyInterrupted({ schedule: { id, name }, nextAt }: StoredSchedule): string | undefined {
  const record = readServiceRecord();
  const service = record && [record.host, ...record.workers].some(isAlive) ? record.schedules[id] : undefined;
  if (!service) return lostEnvironment(name);
  if (service.problem !== undefined) return service.problem;
  if (!service.worker || !isAlive(service.worker))
    return "The process that fires it has exited, and is being started again.";
  if (Date.now() - nextAt < OVERDUE_MS) return undefined;
  return `It is overdue. If that lasts, run \`stepflow engine stop\`, and then: stepflow schedule resume ${name}`;
}

function runStatusOf({ cwd }: Schedule, runId: string | undefined): RunStatus | undefined {
  try {
    return runId === undefined ? undefined : readStatus(runFolder(cwd, runId));
  } catch {
    // The records are gone or damaged.
    return undefined;
  }
}

function statusOf(stored: StoredSchedule): ScheduleStatus {
  const { folder, schedule, nextAt } = stored;
  const { name, cwd, script, timing, isPaused } = schedule;
  const cause = isPaused ? undefined : whyInterrupted(stored);
  return {
    name,
    project: projectRoot(cwd),
    script,
    timing,
    state: isPaused ? "paused" : cause === undefined ? "active" : "interrupted",
    cause,
    nextAt: isPaused ? null : new Date(nextAt).toISOString(),
    firings: folder.log().firings.map((firing) => ({ ...firing, runStatus: runStatusOf(schedule, firing.runId) })),
  };
}

/** The schedules of all the user's projects, by name. `problems` has an error message for each that cannot be read. */
export function readSchedules(): { schedules: ScheduleStatus[]; problems: string[] } {
  const { stored, problems } = storedSchedules();
  return { schedules: stored.map(statusOf), problems };
}
