import type { SessionUpdate } from "../../client/sessions/feed.js";
import { type Step, USER } from "../../protocol/sessions/channels.js";
import type { Notification } from "../../protocol/sessions/turns.js";
import { headline, plural } from "../../protocol/text.js";
import type { Matches } from "../../protocol/work/calls.js";
import { formatUsage } from "../../protocol/work/usage.js";

function matchLines(job: string, { lines, more, last }: Matches): string[] {
  return [
    ...lines.map((line) => `job: ${job} | ${line}`),
    ...(more > 0 ? [`job: ${job} matched ${plural(more, "more line")}`] : []),
    ...(last ? [`job: ${job} is no longer watched. ${last}`] : []),
  ];
}

function endLines(mode: string, { task, label, end }: Omit<Step, "call">): string[] {
  if (!end) return [];
  const cause = end.error === undefined ? "" : `: ${headline(end.error, 300)}`;
  if (mode === "run") return [`Run ${label} ${end.state}${cause}`];
  if (mode !== "job") return [`${task} ${end.state} (${headline(label, 60)}; ${formatUsage(end.usage)})${cause}`];
  const ending = end.exitCode === undefined ? end.state : `exited with ${end.exitCode}`;
  return [...(end.matches ? matchLines(task, end.matches) : []), `job: ${task} ${ending} (${label})${cause}`];
}

export function notificationLines(notification: Notification): string[] {
  if (notification.kind === "action") return [];
  if (notification.kind === "question")
    return [`${notification.task} asks the main agent: ${headline(notification.text, 300)}`];
  if (notification.kind === "matches") return matchLines(notification.task, notification.matches);
  return notification.steps.flatMap((step) => endLines(notification.mode, step));
}

/** The warning for an event that only sessions have: an unauthorized delegation or a refused request. */
export function sessionWarning({ event }: SessionUpdate): string | undefined {
  if (event.type === "unauthorized")
    return `The main agent called ${event.tool} without authorization for multi-agent work.`;
  return event.type === "request" && event.from === USER ? event.refusal : undefined;
}
