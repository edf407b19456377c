import type { Matches } from "../work/calls.js";
import type { Usage } from "../work/usage.js";

export type EndStatus = "completed" | "partial" | "failed" | "stopped";

/** A `waiting` run has something in the inbox. An `interrupted` one has not ended, and has no worker. */
export type RunStatus = EndStatus | "paused" | "running" | "waiting" | "interrupted";

export function isAtWork(status: RunStatus | "idle" | undefined): boolean {
  return status === "running" || status === "waiting";
}

/** Whether the script, or the turn, has run to its end. */
export function hasReturned(status: RunStatus | undefined): boolean {
  return status === "completed" || status === "partial";
}

/** The task states of the A2A protocol. */
export type TaskState =
  "submitted" | "working" | "input-required" | "auth-required" | "completed" | "failed" | "canceled" | "rejected";

export function isTerminal(state: TaskState): boolean {
  return ["completed", "failed", "canceled", "rejected"].includes(state);
}

/** How a task ended. */
export interface TaskEnd {
  state: TaskState;
  /** Everything that the task has cost, in this pass and earlier ones. */
  usage: Usage;
  error?: string;
  /** The result came from an earlier pass, or all of the agent's replies came from the store. */
  reused?: boolean;
  repaired?: boolean;
  /** Set only for a job. */
  exitCode?: number;
  /** The result that the parent gets, possibly truncated. Unset for a script's task, whose result is in the journal. */
  result?: string;
  matches?: Matches;
  /** Who stopped the task: the user, or another task. */
  stoppedBy?: string;
}

export type Health = "ok" | "stalled" | "lost";

export const USAGE_EXIT_CODE = 2;

export const EXIT_CODES: Record<RunStatus, number> = {
  completed: 0,
  running: 0,
  waiting: 0,
  failed: 1,
  interrupted: 1,
  partial: 3,
  paused: 4,
  stopped: 130,
};
