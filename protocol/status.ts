export type EndStatus = "completed" | "partial" | "failed" | "stopped";

/** An `interrupted` run has not ended, and has no worker. */
export type RunStatus = EndStatus | "running" | "interrupted";

/** The task states of the A2A protocol that a task can be in. */
export type TaskState = "submitted" | "working" | "completed" | "failed" | "canceled" | "rejected";

export const USAGE_EXIT_CODE = 2;

export const EXIT_CODES: Record<RunStatus, number> = {
  completed: 0,
  running: 0,
  failed: 1,
  interrupted: 1,
  partial: 3,
  stopped: 130,
};
