import { projectRoot } from "../../project/paths.js";
import type { StoredSchedule } from "../../project/schedules/store.js";
import { DAY_MS } from "../../protocol/duration.js";
import type { Firing, Schedule } from "../../protocol/schedules/schedule.js";
import { plainEnvironment, type RunEnvironment } from "../environment.js";
import type { Notifier } from "../notifications/notifier.js";

/** Enough to find the user's `[notify]`, for a schedule whose own environment is lost. */
function bareEnvironment({ home }: Schedule): RunEnvironment {
  return plainEnvironment({ HOME: home, PATH: "/usr/local/bin:/usr/bin:/bin" });
}

/** A person who triggers a firing sees its outcome, and a delay that has ended is no news. */
function isNews({ at, dueAt, outcome, cause }: Firing, index: number): boolean {
  const isRecent = Date.now() - Date.parse(at) < DAY_MS;
  return isRecent && cause !== undefined && dueAt !== undefined && (outcome !== "delayed" || index === 0);
}

/** Tells the user's `[notify]` of firings that started no run. It reads them from the log, so a crash loses none. */
export class Announcer {
  private readonly notifier: Pick<Notifier, "announce">;
  /** Saves work only. The outbox itself drops a notification whose key it has seen. */
  private readonly told = new Set<string>();

  constructor(notifier: Pick<Notifier, "announce">) {
    this.notifier = notifier;
  }

  async announce({ folder, schedule }: StoredSchedule, environment = bareEnvironment(schedule)): Promise<void> {
    const { id, name, cwd } = schedule;
    for (const { at, outcome, cause = "" } of folder.log().firings.filter(isNews)) {
      // One a day for each outcome, however often the schedule fires.
      const key = `schedule ${id} ${outcome} ${at.slice(0, 10)}`;
      if (this.told.has(key)) continue;
      this.told.add(key);
      await this.notifier.announce(environment, {
        key,
        project: projectRoot(cwd),
        title: `The schedule ${name} ${outcome === "skipped" ? "skipped a run" : "could not start its run"}`,
        lines: cause.split("\n").slice(0, 5),
        command: `stepflow schedule list ${name}`,
      });
    }
  }
}
