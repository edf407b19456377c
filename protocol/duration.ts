import { UsageError } from "./errors.js";

export const DAY_MS = 86_400_000;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS };
const PART = /(\d+(?:\.\d+)?) *(ms|[smhd])/g;
const LONGEST_MS = 365 * DAY_MS;

/** Reads a duration such as `90s` or `1h30m`, in milliseconds. `name` is the option that it was given for. */
export function parseDuration(text: string, name: string): number {
  const parts = [...text.matchAll(PART)];
  const ms = Math.round(parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0));
  if (text.replace(PART, "").trim() === "" && ms > 0 && ms <= LONGEST_MS) return ms;
  throw new UsageError(`${name} must be a duration with its unit, such as 90s, 45m or 1h30m, and at most 365d.`);
}
