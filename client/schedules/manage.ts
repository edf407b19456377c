// What a person does with schedules.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { homedir } from "node:os";
import { relative, resolve } from "node:path";
import { runningServer } from "../../engine/embedded/state.js";
import { loadEngineSettings } from "../../engine/settings.js";
import { askHost, connectToHost } from "../../host/client.js";
import { currentEnvironment } from "../../host/environment.js";
import { runningHost } from "../../host/record.js";
import { ALL_SCHEDULES, type Supplies } from "../../host/schedules/api.js";
import { isInside, projectRoot } from "../../project/paths.js";
import { fireNow } from "../../project/schedules/firings.js";
import { readSchedules, type ScheduleStatus } from "../../project/schedules/status.js";
import { ScheduleFolder, storedSchedules } from "../../project/schedules/store.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Notify } from "../../protocol/notices.js";
import type { StartOptions } from "../../protocol/runs/options.js";
import type { Firing, Schedule } from "../../protocol/schedules/schedule.js";
import { nextTime, type Timing } from "../../protocol/schedules/timing.js";
import { prepareEngine } from "../engine.js";
import { requirePerson } from "../person.js";
import { checkOptions } from "../runs/options.js";
import { fire, prepareRun } from "./fire.js";
import { findSchedule } from "./listing.js";

export interface ScheduleOptions extends StartOptions {
  cron?: string;
  every?: string;
}

function timingOf({ cron, every }: ScheduleOptions, now: number): Timing {
  if (every !== undefined && cron === undefined) return { every, from: new Date(now - (now % 1000)).toISOString() };
  if (cron === undefined || every !== undefined)
    throw new UsageError('Say when it fires with one of --cron, such as "0 2 * * *", and --every, such as 6h.');
  const timeZone: string | undefined = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (!timeZone || timeZone === "Etc/Unknown")
    throw new UsageError("--cron needs your time zone, which has no name here. Set TZ to one, such as Europe/Paris.");
  return { cron: cron.trim().replace(/\s+/g, " "), timeZone };
}

/** A project's script is named by its path. If it were deleted, its name could find another script, such as a bundled one. */
function lastingReference({ cwd, script }: Schedule, path: string): string {
  if (!isInside(projectRoot(cwd), path)) return script;
  return isInside(cwd, path) ? `./${relative(cwd, path)}` : relative(cwd, path);
}

/** Gives the host this process's environment for the schedule. */
function supply({ id, cwd }: Schedule): Promise<void> {
  const supplies: Supplies = { [id]: { environment: currentEnvironment(projectRoot(cwd)), at: Date.now() } };
  return askHost((host) => host.syncSchedules(supplies));
}

/** Has the host act on the files at once. Without a host, nothing fires anyway. */
async function tellHost(): Promise<void> {
  if (runningHost()) await askHost((host) => host.syncSchedules({}), { isAnyInstallation: true });
}

/** Checks all that `run` would. A schedule that does not become active is not kept. */
export async function addSchedule(name: string, script: string, given: ScheduleOptions): Promise<ScheduleStatus> {
  requirePerson("add a schedule");
  const { cron: _cron, every: _every, cwd = ".", onNotice: notify = () => undefined, ...options } = given;
  const folder = new ScheduleFolder(name);
  const refuseTaken = (): void => {
    const other = folder.read();
    if (other)
      throw new UsageError(
        `There is already a schedule "${name}", for ${other.cwd}. Give another name, or first: stepflow schedule remove ${name}`,
      );
  };
  const asOf = (now: number): Pick<Schedule, "timing" | "activeSince"> => ({
    timing: timingOf(given, now),
    activeSince: new Date(now).toISOString(),
  });
  refuseTaken();
  checkOptions(options);
  const draft: Schedule = {
    name,
    id: randomUUID(),
    cwd: resolve(cwd),
    home: homedir(),
    script,
    options,
    isPaused: false,
    ...asOf(0),
  };
  nextTime(draft.timing, Date.now());
  const { path } = (await prepareRun(draft, notify)).setup.script;
  await prepareEngine(notify);
  // Starting the engine may have taken a while.
  const schedule = { ...draft, script: lastingReference(draft, path), ...asOf(Date.now()) };
  await folder.lock.hold(async () => {
    refuseTaken();
    // A removal that was cut short may have left its firings.
    folder.remove();
    await folder.write(schedule);
  });
  try {
    await supply(schedule);
    const status = findSchedule(name);
    if (status.cause !== undefined) throw new UsageError(status.cause);
    return status;
  } catch (error) {
    await folder.lock.hold(() => Promise.resolve(folder.remove()));
    throw new UsageError(`The schedule was not added. ${messageOf(error)}`);
  }
}

/** Once this returns, no firing starts a run. A run that is going is left alone. */
export async function pauseSchedule(name: string): Promise<ScheduleStatus> {
  const folder = new ScheduleFolder(name);
  folder.required();
  await folder.lock.hold(() => folder.write({ ...folder.required(), isPaused: true }));
  await tellHost();
  return findSchedule(name);
}

/** Lifts a pause, and gives the schedule this process's environment. The times of a pause are not caught up. */
export async function resumeSchedule(name: string, notify: Notify): Promise<ScheduleStatus> {
  requirePerson("resume a schedule");
  const folder = new ScheduleFolder(name);
  const before = folder.required();
  // A shell without the key must not replace an environment that has it.
  await prepareRun(before, notify);
  await prepareEngine(notify);
  await folder.lock.hold(async () => {
    const schedule = folder.required();
    if (schedule.isPaused) await folder.write({ ...schedule, isPaused: false, activeSince: new Date().toISOString() });
  });
  await supply(before);
  return findSchedule(name);
}

/** Fires now, even during a pause. If a run starts, later firings get this process's environment too. */
export async function triggerSchedule(name: string, notify: Notify): Promise<Firing> {
  requirePerson("trigger a schedule");
  const folder = new ScheduleFolder(name);
  const schedule = folder.required();
  const firing = await fireNow(folder, (current) => fire(current, undefined, notify));
  if (firing.cause === undefined) await supply(schedule);
  return firing;
}

/** For a schedule that no worker serves. If the embedded server is down, the next worker deletes it there. */
async function deleteFromEngine(name: string): Promise<void> {
  const { settings } = loadEngineSettings();
  const address = settings.address ?? runningServer()?.address;
  if (address === undefined) return;
  const [{ withClient }, { deleteSchedule, scheduleQueue, temporalId }] = await Promise.all([
    import("../../engine/requests.js"),
    import("../../engine/schedules.js"),
  ]);
  const id = temporalId(await scheduleQueue(), name);
  await withClient({ settings, address }, (client) => deleteSchedule(client, id));
}

/** Returns the schedule as it was, unless its files were damaged. Its runs stay, and one that is going is left alone. */
export async function removeSchedule(name: string, notify: Notify): Promise<ScheduleStatus | undefined> {
  const folder = new ScheduleFolder(name);
  if (!folder.exists()) folder.required();
  const before = await folder.lock.hold(() => {
    const status = readSchedules().schedules.find((one) => one.name === name);
    folder.remove();
    return Promise.resolve(status);
  });
  await tellHost();
  if (before?.state !== "active")
    await deleteFromEngine(name).catch((error: unknown) =>
      notify({
        kind: "warning",
        text: `The engine's copy of the schedule could not be deleted (${messageOf(error)}). It starts no run.`,
      }),
    );
  return before;
}

/** A shell without the key must not replace an environment that has it, so it serves such a schedule only as a last resort. */
async function suppliesForAll(notify: Notify): Promise<Supplies> {
  const environment = currentEnvironment("/");
  const supplies: Supplies = { [ALL_SCHEDULES]: { environment, at: Date.now() } };
  const { stored } = storedSchedules();
  const problems: string[] = [];
  for (const { schedule } of stored) {
    try {
      await prepareRun(schedule, () => undefined);
      supplies[schedule.id] = { environment, at: Date.now() };
    } catch (error) {
      problems.push(`The schedule ${schedule.name} could not start its run from here: ${messageOf(error)}`);
    }
  }
  if (problems.length > 0 && problems.length === stored.length) throw new UsageError(problems.join("\n"));
  for (const text of problems) notify({ kind: "warning", text });
  return supplies;
}

/** Gives all schedules this process's environment, and starts the host again whenever it exits. It never returns. */
export async function serveSchedules(notify: Notify, onSupplied: () => void): Promise<never> {
  requirePerson("serve schedules");
  const supplies = await suppliesForAll(notify);
  // Only the first connection replaces another installation's host. Later, that would undo an upgrade.
  for (let isAnyInstallation = false; ; isAnyInstallation = true) {
    const { host, socket } = await connectToHost({ isAnyInstallation });
    try {
      await host.syncSchedules(supplies);
      onSupplied();
      if (!socket.closed) await once(socket, "close");
    } catch (error) {
      if (socket.destroyed) continue;
      socket.destroy();
      throw new UsageError(messageOf(error));
    }
  }
}
