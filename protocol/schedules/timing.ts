// When a schedule is due. Times are in milliseconds since 1970. A wall time is a clock's reading, written as if it were UTC.
import { DAY_MS, parseDuration } from "../duration.js";
import { UsageError } from "../errors.js";
import { type Cron, matchesDate, parseCron } from "./cron.js";

/** `cron` and `every` are as the user wrote them. An interval is counted from `from`. */
export type Timing = { cron: string; timeZone: string } | { every: string; from: string };

/** The part of Temporal's `ScheduleSpec` that is used here. */
export interface TemporalSpec {
  cronExpressions?: string[];
  timezone?: string;
  intervals?: { every: number; offset: number }[];
}

const MINUTE_MS = 60_000;
/** Dates fall on the same weekdays again after 28 years. */
const SEARCHED_DAYS = 28 * 366;

/** How far the zone's clocks are ahead of UTC at `time`. */
function offsetAt(time: number, timeZone: string): number {
  const text = new Date(time).toLocaleString("en-US", { timeZone, timeZoneName: "longOffset" });
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(text) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
}

/**
 * The cron's times on the day that starts at the wall time `midnight`. A time that a change of the clocks skips comes
 * that much later. One that is repeated counts once, unless the cron is for every hour.
 */
function timesOn(midnight: number, { hours, minutes }: Cron, timeZone: string): number[] {
  const [before, after] = [offsetAt(midnight - DAY_MS, timeZone), offsetAt(midnight + 2 * DAY_MS, timeZone)];
  const walls = hours.flatMap((hour) => minutes.map((minute) => midnight + (hour * 60 + minute) * MINUTE_MS));
  return walls.flatMap((wall) => {
    if (before === after) return wall - before;
    const times = [wall - before, wall - after].filter((time) => time + offsetAt(time, timeZone) === wall);
    return times.length > 1 && hours.length === 24 ? times : (times[0] ?? wall - before);
  });
}

function nextCronTime(text: string, timeZone: string, after: number): number {
  const cron = parseCron(text);
  const today = Math.floor((after + offsetAt(after, timeZone)) / DAY_MS);
  // A time that the clocks skipped yesterday may have moved into today.
  for (let day = today - 1; day < today + SEARCHED_DAYS; day++) {
    if (!matchesDate(cron, new Date(day * DAY_MS))) continue;
    const times = timesOn(day * DAY_MS, cron, timeZone).filter((time) => time > after);
    if (times.length > 0) return Math.min(...times);
  }
  throw new UsageError(`--cron "${text}" names a date that never comes. Check the day and the month.`);
}

function intervalOf(every: string): number {
  const ms = parseDuration(every, "--every");
  if (ms % 1000 === 0) return ms;
  throw new UsageError("--every must be a whole number of seconds, such as 30s, 45m or 6h.");
}

/** The first time that is later than `after`. Throws a `UsageError` for a timing that is not valid. */
export function nextTime(timing: Timing, after: number): number {
  if ("cron" in timing) return nextCronTime(timing.cron, timing.timeZone, after);
  const [from, every] = [Date.parse(timing.from), intervalOf(timing.every)];
  return from + (Math.floor((after - from) / every) + 1) * every;
}

/** A spec by which Temporal fires at the same times. It holds until the next time after `now`, at least. */
export function temporalSpec(timing: Timing, now: number): TemporalSpec {
  if ("every" in timing) {
    const every = intervalOf(timing.every);
    return { intervals: [{ every, offset: Date.parse(timing.from) % every }] };
  }
  const { minutes, hours, days, months, weekdays, isEitherDay } = parseCron(timing.cron);
  const line = (...fields: (number[] | number | "*")[]): string => fields.map(String).join(" ");
  // Temporal wants both day fields of one expression to match.
  const cronExpressions = isEitherDay
    ? [line(minutes, hours, days, months, "*"), line(minutes, hours, "*", months, weekdays)]
    : [line(minutes, hours, days, months, weekdays)];
  // Temporal leaves out a time that the clocks skip, so the one that takes its place is added, with its year.
  const next = nextTime(timing, now);
  const wall = new Date(next + offsetAt(next, timing.timeZone));
  const [minute, hour] = [wall.getUTCMinutes(), wall.getUTCHours()];
  if (!hours.includes(hour) || !minutes.includes(minute))
    cronExpressions.push(line(minute, hour, wall.getUTCDate(), wall.getUTCMonth() + 1, "*", wall.getUTCFullYear()));
  return { cronExpressions, timezone: timing.timeZone };
}

export function describeTiming(timing: Timing): string {
  return "cron" in timing ? `${timing.cron} (${timing.timeZone})` : `every ${timing.every}`;
}
