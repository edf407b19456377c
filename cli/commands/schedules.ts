import { readSchedules, type ScheduleStatus } from "../../client/schedules/listing.js";
import {
  addSchedule,
  pauseSchedule,
  removeSchedule,
  resumeSchedule,
  type ScheduleOptions,
  serveSchedules,
  triggerSchedule,
} from "../../client/schedules/manage.js";
import { isAtWork } from "../../protocol/runs/status.js";
import { describeTiming } from "../../protocol/schedules/timing.js";
import { plural } from "../../protocol/text.js";
import type { JsonFlag } from "../outcome.js";
import { type ArgsFlags, argsOf } from "../script-args.js";
import { print, printJson, say, showNotice } from "../terminal.js";
import { nextFiring, scheduleLines } from "../views/schedules.js";

export type AddFlags = Omit<ScheduleOptions, "args"> & ArgsFlags & JsonFlag;

/** Pausing or removing a schedule does not touch its run. */
function goingRunLines({ firings }: ScheduleStatus): string[] {
  const going = firings.find(({ runStatus }) => isAtWork(runStatus))?.runId;
  return going === undefined ? [] : [`Its run ${going} goes on. To end it: stepflow stop ${going}`];
}

export async function add(name: string, script: string, flags: AddFlags): Promise<void> {
  const { json, args, argsFile, ...options } = flags;
  const added = await addSchedule(name, script, { ...options, ...argsOf({ args, argsFile }), onNotice: showNotice });
  say(
    `Added ${name}: ${describeTiming(added.timing)}. ${nextFiring(added)}`,
    `Its runs get this shell's environment, which is kept only in memory. After a reboot: stepflow schedule resume ${name}`,
  );
  if (json) printJson(added);
}

export async function pause(name: string, { json }: JsonFlag): Promise<void> {
  const paused = await pauseSchedule(name);
  say(`Paused ${name}. To go on: stepflow schedule resume ${name}`, ...goingRunLines(paused));
  if (json) printJson(paused);
}

export async function resume(name: string, { json }: JsonFlag): Promise<void> {
  const resumed = await resumeSchedule(name, showNotice);
  const { cause } = resumed;
  say(cause === undefined ? `Resumed ${name}. ${nextFiring(resumed)}` : `${name} is still interrupted. ${cause}`);
  if (cause !== undefined) process.exitCode = 1;
  if (json) printJson(resumed);
}

export async function trigger(name: string, { json }: JsonFlag): Promise<void> {
  const firing = await triggerSchedule(name, showNotice);
  const { outcome, runId = "", cause } = firing;
  if (json) printJson(firing);
  else if (cause === undefined) print(runId);
  const what =
    outcome === "resumed" ? "The last run was interrupted, so it was resumed." : "It runs in the background.";
  say(cause === undefined ? `${what} To follow it: stepflow attach ${runId}` : `No run was started. ${cause}`);
  if (cause !== undefined) process.exitCode = 1;
}

export async function remove(name: string, { json }: JsonFlag): Promise<void> {
  const removed = await removeSchedule(name, showNotice);
  say(`Removed ${name}.`, ...(removed ? goingRunLines(removed) : []));
  if (json) printJson({ removed: name });
}

export async function serve(): Promise<void> {
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());
  await serveSchedules(showNotice, () => {
    const { schedules, problems } = readSchedules();
    say(
      `Serving ${plural(schedules.length, "schedule")}.`,
      ...(schedules.length > 0 ? scheduleLines(schedules) : []),
      ...problems.map((problem) => `Warning: ${problem}`),
    );
  });
}
