import type { TaskProgress } from "../runs/progress.js";
import type { ToolCall } from "../work/transcript.js";
import { toolSubject } from "./tool-call.js";

/** What a working agent or job is doing. */
export interface TaskStatusLine {
  toolCall?: ToolCall;
  lastToolCall?: ToolCall;
  /** The last line of a job's output. */
  output?: string;
}

export function stateOf({ state, health = "ok", exitCode, waitsFor }: TaskProgress): string {
  if (waitsFor) return "waits for a batch";
  return health !== "ok" ? `${state} (${health})` : exitCode ? `${state} (exit code ${exitCode})` : state;
}

function toolText(call: ToolCall): string {
  return `${call.name} ${toolSubject(call)}`;
}

/** What the task is doing, or how it ended. */
export function statusText(task: TaskProgress, { toolCall, lastToolCall, output }: TaskStatusLine = {}): string {
  const { kind, state, error, exitCode, reused, startedAt, waitsFor, health = "ok" } = task;
  if (error !== undefined) return error;
  if (state === "input-required") return "waits for an answer";
  if (state === "auth-required") return "needs a key";
  if (waitsFor) return "waits for a batch";
  if (state === "submitted") return startedAt === undefined ? "queued" : "waits its turn";
  if (state !== "working") return exitCode ? `exit code ${exitCode}` : reused ? "reused" : state;
  const thinking = lastToolCall ? `thinking after ${toolText(lastToolCall)}` : "thinking";
  const step = toolCall ? toolText(toolCall) : output || (kind === "job" ? "running" : thinking);
  return health === "ok" ? step : `${health}: ${step}`;
}
