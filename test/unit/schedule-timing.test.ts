import { expect, test } from "vitest";
import { nextTime, temporalSpec } from "../../protocol/schedules/timing.js";

function times(timing, from, count) {
  let time = Date.parse(from);
  return Array.from({ length: count }, () => {
    time = nextTime(timing, time);
    return new Date(time).toISOString().slice(0, 16);
  });
}

const NEW_YORK = "America/New_York";

test.each([
  ["in the user's zone", "0 2 * * *", "Asia/Kolkata", "2026-01-01T00:00Z", "2026-01-01T20:30 2026-01-02T20:30"],
  ["steps and lists", "5/25,7 9 * * *", "UTC", "2026-01-01T09:05Z", "2026-01-01T09:07 2026-01-01T09:30"],
  ["names, up to Sunday", " 0 0\t* FEB Sat-Sun ", "UTC", "2026-01-01T00:00Z", "2026-02-01T00:00 2026-02-07T00:00"],
  ["7 is Sunday", "0 0 * * 7", "UTC", "2026-01-01T00:00Z", "2026-01-04T00:00 2026-01-11T00:00"],
  ["either day field", "0 0 3 * mon", "UTC", "2026-01-01T00:00Z", "2026-01-03T00:00 2026-01-05T00:00"],
  ["both, if one has a star", "0 0 */2 * mon", "UTC", "2026-01-01T00:00Z", "2026-01-05T00:00 2026-01-19T00:00"],
  ["a leap day", "0 0 29 2 *", "UTC", "2026-01-01T00:00Z", "2028-02-29T00:00 2032-02-29T00:00"],
  ["a shorthand", "@monthly", "UTC", "2026-01-01T00:00Z", "2026-02-01T00:00 2026-03-01T00:00"],
  ["a skipped time comes later", "0 2 * * *", NEW_YORK, "2026-03-07T12:00Z", "2026-03-08T07:00 2026-03-09T06:00"],
  ["a repeated time counts once", "30 1 * * *", NEW_YORK, "2026-11-01T00:00Z", "2026-11-01T05:30 2026-11-02T06:30"],
  ["unless it is for every hour", "30 * * * *", NEW_YORK, "2026-11-01T05:00Z", "2026-11-01T05:30 2026-11-01T06:30"],
])("cron: %s", (_name, cron, timeZone, from, expected) => {
  expect(times({ cron, timeZone }, from, 2).join(" ")).toBe(expected);
});

test.each([
  ["0 2 * *", "five fields"],
  ["0 0 2 * * *", "five fields"],
  ["60 * * * *", '"60" as the minute'],
  ["0 5-2 * * *", '"5-2" as the hour'],
  ["*/0 * * * *", '"*/0" as the minute'],
  ["*/90 * * * *", '"*/90" as the minute'],
  ["0 0 1, * *", '"" as the day of the month'],
  ["0 0 * * funday", '"funday" as the day of the week'],
  ["0 0 30 2 *", "never comes"],
])("the cron %s is refused", (cron, message) => {
  expect(() => nextTime({ cron, timeZone: "UTC" }, 0)).toThrow(message);
});

test("an interval is counted from its start, here and by Temporal", () => {
  const timing = { every: "6h", from: "2026-01-01T01:30:00Z" };
  expect(times(timing, "2026-01-03T08:00Z", 2)).toEqual(["2026-01-03T13:30", "2026-01-03T19:30"]);
  expect(temporalSpec(timing, 0)).toEqual({ intervals: [{ every: 6 * 3_600_000, offset: 90 * 60_000 }] });
  expect(() => nextTime({ ...timing, every: "1500ms" }, 0)).toThrow("whole number of seconds");
});

test("Temporal is given the time that takes the place of a skipped one", () => {
  const specAt = (now) => temporalSpec({ cron: "0 2 * * *", timeZone: NEW_YORK }, Date.parse(now)).cronExpressions;
  expect(specAt("2026-03-07T12:00Z").slice(1)).toEqual(["0 3 8 3 * 2026"]);
  expect(specAt("2026-03-08T12:00Z").slice(1)).toEqual([]);
});
