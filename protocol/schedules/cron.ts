import { UsageError } from "../errors.js";
import { headline } from "../text.js";

/** The values that each field of a cron expression allows, in ascending order. Sunday is 0. */
export interface Cron {
  minutes: number[];
  hours: number[];
  days: number[];
  months: number[];
  weekdays: number[];
  /** Both day fields are restricted, and then a date matches if either does, as in a crontab. */
  isEitherDay: boolean;
}

interface Field {
  name: string;
  min: number;
  max: number;
  /** The names of the values, from `min` on. */
  words?: string;
}

const MINUTE: Field = { name: "minute", min: 0, max: 59 };
const HOUR: Field = { name: "hour", min: 0, max: 23 };
const DAY: Field = { name: "day of the month", min: 1, max: 31 };
const MONTH: Field = { name: "month", min: 1, max: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec" };
const WEEKDAY: Field = { name: "day of the week", min: 0, max: 7, words: "sun mon tue wed thu fri sat" };

const SHORTHANDS = new Map([
  ["@hourly", "0 * * * *"],
  ["@daily", "0 0 * * *"],
  ["@weekly", "0 0 * * 0"],
  ["@monthly", "0 0 1 * *"],
  ["@yearly", "0 0 1 1 *"],
]);

const RANGE = /^(?:\*|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/;

function valueOf(word: string, { min, words = "" }: Field): number {
  if (/^\d+$/.test(word)) return Number(word);
  const index = words.split(" ").indexOf(word);
  return index < 0 ? Number.NaN : min + index;
}

function parseRange(text: string, field: Field): number[] {
  const { name, min, max } = field;
  const [whole, from, to, every] = RANGE.exec(text) ?? [];
  const first = from === undefined ? min : valueOf(from, field);
  const given = to === undefined ? (from === undefined || every ? max : first) : valueOf(to, field);
  // `fri-sun` ends on the Sunday that is numbered 7.
  const last = field === WEEKDAY && given === 0 && first > 0 ? 7 : given;
  const step = Number(every ?? 1);
  if (whole === undefined || !(min <= first && first <= last && last <= max && step >= 1 && step <= max))
    throw new UsageError(
      `--cron has "${headline(text, 40)}" as the ${name}. Give *, a number from ${min} to ${max}, a range (1-5), a list (1,3) or a step (*/2).`,
    );
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
}

function parseField(text: string, field: Field): number[] {
  const values = text.split(",").flatMap((range) => parseRange(range, field));
  return [...new Set(field === WEEKDAY ? values.map((day) => day % 7) : values)].sort((a, b) => a - b);
}

/** Reads the five fields of a crontab line, or a shorthand such as `@daily`. */
export function parseCron(given: string): Cron {
  const text = given.trim().toLowerCase();
  const [minute = "", hour = "", day = "", month = "", weekday, ...more] = (SHORTHANDS.get(text) ?? text).split(/\s+/);
  if (weekday === undefined || more.length > 0)
    throw new UsageError(
      `--cron needs five fields in quotes (minute, hour, day of the month, month and day of the week), such as "0 2 * * *", or one of ${[...SHORTHANDS.keys()].join(", ")}.`,
    );
  return {
    minutes: parseField(minute, MINUTE),
    hours: parseField(hour, HOUR),
    days: parseField(day, DAY),
    months: parseField(month, MONTH),
    weekdays: parseField(weekday, WEEKDAY),
    isEitherDay: !day.startsWith("*") && !weekday.startsWith("*"),
  };
}

/** `date` is read in UTC. */
export function matchesDate({ days, months, weekdays, isEitherDay }: Cron, date: Date): boolean {
  const [isDay, isWeekday] = [days.includes(date.getUTCDate()), weekdays.includes(date.getUTCDay())];
  return months.includes(date.getUTCMonth() + 1) && (isEitherDay ? isDay || isWeekday : isDay && isWeekday);
}
