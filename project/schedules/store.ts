// The files of the user's schedules. They are in STEPFLOW_HOME, where neither a repository nor an agent can put one.
import { existsSync, rmSync } from "node:fs";
import { UsageError } from "../../protocol/errors.js";
import type { Firing, Schedule } from "../../protocol/schedules/schedule.js";
import { nextTime } from "../../protocol/schedules/timing.js";
import { headline } from "../../protocol/text.js";
import { stepflowHome } from "../paths.js";
import { listFolder, readJson, writeJson } from "../system/files.js";
import { Lock } from "../system/lock.js";

const NAME = /^[a-z0-9][a-z0-9_-]{0,39}$/;
const KEPT_FIRINGS = 50;

/** What has become of a schedule's times. */
export interface FiringLog {
  /** Every time up to this one has had its firing. */
  firedUntil?: string;
  /** The latest firings, newest first. */
  firings: Firing[];
  /** The ids of the runs that it has started, newest first. A repository could bring other records that claim to be its. */
  runs: string[];
}

/** One schedule's files. Whoever writes them holds {@link lock}. */
export class ScheduleFolder {
  readonly name: string;
  readonly lock: Lock;

  constructor(name: string) {
    if (!NAME.test(name))
      throw new UsageError(
        `"${headline(name, 60)}" cannot name a schedule. Use up to 40 lower-case letters, digits, - and _, starting with a letter or a digit.`,
      );
    this.name = name;
    this.lock = new Lock(stepflowHome("locks", `schedule-${name}`));
  }

  exists(): boolean {
    return existsSync(this.path());
  }

  read(): Schedule | undefined {
    return readJson(this.path("schedule.json"));
  }

  required(): Schedule {
    const schedule = this.read();
    if (schedule) return schedule;
    throw new UsageError(`There is no schedule "${this.name}". \`stepflow schedule list\` lists them.`);
  }

  write(schedule: Schedule): Promise<void> {
    return writeJson(this.path("schedule.json"), schedule);
  }

  remove(): void {
    // The definition goes first. Without its firings, a schedule would be due again.
    rmSync(this.path("schedule.json"), { force: true });
    rmSync(this.path(), { recursive: true, force: true });
  }

  log(): FiringLog {
    return readJson<FiringLog>(this.path("firings.json")) ?? { firings: [], runs: [] };
  }

  /** The first time that has had no firing. It is in the past while the schedule is due, however many were missed. */
  nextAt({ timing, activeSince }: Schedule): number {
    return nextTime(timing, Math.max(Date.parse(activeSince), Date.parse(this.log().firedUntil ?? activeSince)));
  }

  /** Adds a firing to the log, and returns it as it was recorded. */
  async record(firing: Firing, changes: Partial<Omit<FiringLog, "firings">>): Promise<Firing> {
    const log = this.log();
    const [last] = log.firings;
    const isRepeat = last?.cause !== undefined && last.cause === firing.cause && last.outcome === firing.outcome;
    const recorded = isRepeat && firing.outcome !== "delayed" ? { ...firing, count: (last.count ?? 1) + 1 } : firing;
    const firings = [recorded, ...log.firings.slice(recorded.count ? 1 : 0)].slice(0, KEPT_FIRINGS);
    await writeJson(this.path("firings.json"), { ...log, ...changes, firings } satisfies FiringLog);
    return recorded;
  }

  private path(...parts: string[]): string {
    return stepflowHome("schedules", this.name, ...parts);
  }
}

export interface StoredSchedule {
  folder: ScheduleFolder;
  schedule: Schedule;
  nextAt: number;
}

/** All schedules, by name. `problems` has an error message for each whose files are damaged. */
export function storedSchedules(): { stored: StoredSchedule[]; problems: string[] } {
  const problems: string[] = [];
  const stored = listFolder(stepflowHome("schedules")).flatMap((name) => {
    try {
      const folder = NAME.test(name) ? new ScheduleFolder(name) : undefined;
      const schedule = folder?.read();
      return folder && schedule ? [{ folder, schedule, nextAt: folder.nextAt(schedule) }] : [];
    } catch (error) {
      problems.push(error instanceof UsageError ? error.message : damaged(name));
      return [];
    }
  });
  return { stored, problems };
}

function damaged(name: string): string {
  return `${stepflowHome("schedules", name)} holds no valid schedule. Remove it with \`stepflow schedule remove ${name}\`, and add it again.`;
}
