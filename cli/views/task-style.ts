import type { TaskProgress } from "../../protocol/runs/progress.js";
import { formatDuration } from "../../protocol/text.js";
import { accent, bad, caution, dim, plain, type TextStyle } from "./style.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
export const FRAME_MS = 100;

export function spinner(now: number): string {
  return accent(SPINNER[Math.floor(now / FRAME_MS) % SPINNER.length] ?? "");
}

export function isUnhealthy({ health = "ok" }: TaskProgress): boolean {
  return health !== "ok";
}

/** Whether the task has left the queue and has not ended. */
export function isInProgress({ startedAt, endedAt, state }: TaskProgress): boolean {
  return endedAt === undefined && (startedAt !== undefined || state === "input-required");
}

/** Ranks tasks for when not all fit on screen. Lowest first: tasks that need attention, then working tasks. */
export function urgencyOf(task: TaskProgress): number {
  return isUnhealthy(task) || task.state.endsWith("required") ? 0 : task.state === "working" ? 1 : 2;
}

export function styleOf(task: TaskProgress): TextStyle {
  if (task.health === "lost" || task.state === "failed" || task.state === "rejected") return bad;
  return [caution, plain][urgencyOf(task)] ?? dim;
}

export function wholeSeconds(ms: number): string {
  return formatDuration(Math.floor(ms / 1000) * 1000);
}

export function elapsed({ startedAt, endedAt }: TaskProgress, now: number): string {
  return startedAt === undefined ? "" : wholeSeconds((endedAt ?? now) - startedAt);
}
