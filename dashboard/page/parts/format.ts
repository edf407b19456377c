import { DAY_MS } from "../../../protocol/duration.js";
import { formatDuration } from "../../../protocol/text.js";
import { compact } from "../../../protocol/wording/format.js";
import { formatCost, tokensOf, type Usage } from "../../../protocol/work/usage.js";

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export function formatDate(at: number): string {
  return DATE.format(at);
}

export function formatTime(at: number): string {
  return TIME.format(at);
}

/** Such as "5 min. ago" or "in 2 hr.". */
export function formatRelative(at: number, now: number): string {
  const ms = at - now;
  const distance = Math.abs(ms);
  if (distance < 60_000) return ms > 0 ? "within a minute" : "just now";
  if (distance < 3_600_000) return RELATIVE.format(Math.round(ms / 60_000), "minute");
  return distance < DAY_MS
    ? RELATIVE.format(Math.round(ms / 3_600_000), "hour")
    : RELATIVE.format(Math.round(ms / DAY_MS), "day");
}

/** Whole seconds, unless there are only a few. */
export function formatSpan(ms: number): string {
  return formatDuration(ms < 10_000 ? ms : Math.floor(ms / 1000) * 1000);
}

export function formatTokens(usage: Usage): string {
  return `${compact(Math.round(tokensOf(usage)))} tokens`;
}

/** Dollars, or tokens if the price is unknown. Empty if nothing was spent. */
export function formatSpending(usage: Usage): string {
  return tokensOf(usage) === 0 && !usage.costUsd ? "" : formatCost(usage) || formatTokens(usage);
}
