import type { ScheduleStatus } from "../../client/schedules/listing.js";
import { describeTiming } from "../../protocol/schedules/timing.js";
import { formatCount, formatDuration } from "../../protocol/text.js";
import { indent, localTime } from "../../protocol/wording/format.js";
import { table } from "./table.js";

type ListedFiring = ScheduleStatus["firings"][number];

/** A firing that comes this long after its time is shown as a catch-up. */
const LATE_MS = 60_000;

export function nextFiring({ nextAt }: ScheduleStatus): string {
  if (nextAt === null) return "It is paused.";
  const ms = Date.parse(nextAt) - Date.now();
  return ms > 0 ? `It fires next at ${localTime(nextAt)}, in ${formatDuration(ms)}.` : "It is due, and fires now.";
}

function outcomeOf({ outcome, count, runId, runStatus, cause }: ListedFiring): string {
  if (cause === undefined) return `${outcome} ${runId} (${runStatus ?? "deleted"})`;
  return count === undefined ? outcome : `${outcome} ${formatCount(count)} times`;
}

function timingNote({ at, dueAt }: ListedFiring): string {
  if (dueAt === undefined) return "triggered";
  return Date.parse(at) - Date.parse(dueAt) > LATE_MS ? `due at ${localTime(dueAt)}` : "";
}

/** Says why a schedule is interrupted, or else why its last firing started nothing. */
function causeLines({ name, cause, firings: [last] }: ScheduleStatus): string[] {
  if (cause !== undefined) return ["", `${name} is interrupted:`, indent(cause)];
  if (last?.cause === undefined || last.outcome === "delayed") return [];
  return ["", `${name}'s last firing ${last.outcome === "skipped" ? "was skipped" : "failed"}:`, indent(last.cause)];
}

function rowOf({ name, state, script, timing, nextAt, firings: [last], project }: ScheduleStatus): string[] {
  const isMissed = state === "interrupted" && nextAt !== null && Date.parse(nextAt) <= Date.now();
  const next = nextAt === null ? "" : `${isMissed ? "due since " : ""}${localTime(nextAt)}`;
  const latest = last ? `${localTime(last.at)} ${outcomeOf(last)}` : "";
  return [name, state, script, describeTiming(timing), next, latest, project];
}

export function scheduleLines(schedules: ScheduleStatus[]): string[] {
  const header = ["NAME", "STATE", "SCRIPT", "WHEN", "NEXT", "LAST FIRING", "PROJECT"];
  return [...table([header, ...schedules.map(rowOf)]), ...schedules.flatMap(causeLines)];
}

/** One schedule, with its latest firings and their causes. */
export function firingLines(schedule: ScheduleStatus): string[] {
  const { name, state, script, timing, project, cause, firings } = schedule;
  const rows = table(firings.map((firing) => [localTime(firing.at), outcomeOf(firing), timingNote(firing)]));
  return [
    `${name} runs ${script} in ${project}: ${describeTiming(timing)}`,
    state === "interrupted" ? `It is interrupted. ${cause}` : nextFiring(schedule),
    "",
    ...(firings.length === 0 ? ["It has not fired yet."] : []),
    ...firings.flatMap((firing, index) => [rows[index] ?? "", ...(firing.cause ? [indent(firing.cause)] : [])]),
  ];
}
