import type { EndStatus, TaskState } from "./status.js";
import type { Usage } from "./usage.js";

export interface TaskEnd {
  state: TaskState;
  /** Everything that the task has cost, in this pass and earlier ones. */
  usage: Usage;
  error?: string;
  /** The result came from an earlier pass. */
  reused?: boolean;
  repaired?: boolean;
}

export type RunEventBody =
  | { type: "run.started"; pass: number }
  | { type: "run.interrupted"; reason: string }
  | { type: "run.ended"; status: EndStatus }
  | { type: "phase"; title: string }
  | { type: "log"; text: string }
  | { type: "warning"; text: string }
  /** Something other than a task failed, and the script went on. */
  | { type: "failure"; label: string; error: string }
  | { type: "provider.answered"; provider: string }
  | { type: "task.submitted"; task: string; role: string; label: string; phase?: string }
  | { type: "task.state"; task: string; state: TaskState }
  | ({ type: "task.ended"; task: string } & TaskEnd);

/** A line of a run's events file. An event whose `id` is already there is not written again. */
export type RunEvent = RunEventBody & { id: string; at: number };
