import { findSchedule, readSchedules } from "../../client/schedules/listing.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, say } from "../terminal.js";
import { firingLines, scheduleLines } from "../views/schedules.js";

export function list(name: string | undefined, { json }: JsonFlag): void {
  const { schedules, problems } =
    name === undefined ? readSchedules() : { schedules: [findSchedule(name)], problems: [] };
  say(...problems.map((problem) => `Warning: ${problem}`));
  if (json) printJson(schedules);
  else if (schedules.length > 0)
    print(...(name === undefined ? scheduleLines(schedules) : schedules.flatMap(firingLines)));
  else if (problems.length === 0) say("There is no schedule. `stepflow schedule add --help` says how to add one.");
}
