import { checkFolder, dueTime, fireIfDue } from "../../../project/schedules/firings.js";
import { ScheduleFolder } from "../../../project/schedules/store.js";
import type { Schedule } from "../../../protocol/schedules/schedule.js";
import { excerpt } from "../../../protocol/text.js";
import type { RunEnvironment } from "../../environment.js";
import { runCli } from "../../run-cli.js";

/** Runs the command that fires the schedule. Throws if that could not record the firing itself. */
async function runCommand(schedule: Schedule, environment: RunEnvironment): Promise<void> {
  checkFolder(schedule);
  const { exitCode, stderr } = await runCli(["schedule", "fire", schedule.name], schedule.cwd, environment);
  // If a signal has ended the command, the schedule is still due, and is fired again.
  if (exitCode) throw new Error(`The command that starts its run has failed: ${excerpt(stderr.trim(), 600)}`);
}

/** Fires schedules, each in a command of its own that has the schedule's environment. */
export class Firings {
  private readonly environmentOf: (id: string) => RunEnvironment | undefined;
  /** By name, the firing that is under way. */
  private readonly current = new Map<string, Promise<void>>();

  constructor(environmentOf: (id: string) => RunEnvironment | undefined) {
    this.environmentOf = environmentOf;
  }

  isFiring(name: string): boolean {
    return this.current.has(name);
  }

  /** Waits for a firing that is under way, and fires if the schedule is then due. It never rejects. */
  async fireIfDue(name: string): Promise<void> {
    while (this.current.has(name)) await this.current.get(name);
    const firing = this.fire(name)
      .catch(console.error)
      .finally(() => this.current.delete(name));
    this.current.set(name, firing);
    await firing;
  }

  private async fire(name: string): Promise<void> {
    const folder = new ScheduleFolder(name);
    const schedule = folder.read();
    const environment = schedule && this.environmentOf(schedule.id);
    if (!environment || !dueTime(folder, schedule)) return;
    await runCommand(schedule, environment).catch((error: unknown) => fireIfDue(folder, () => Promise.reject(error)));
  }
}
