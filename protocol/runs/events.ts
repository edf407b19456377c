import type { TaskKind } from "../work/tasks.js";
import type { Usage } from "../work/usage.js";
import type { InboxItem } from "./orders.js";
import type { EndStatus, Health, TaskState } from "./status.js";

export interface TaskEnd {
  state: TaskState;
  /** Everything that the task has cost, in this pass and earlier ones. */
  usage: Usage;
  error?: string;
  /** The result came from an earlier pass. */
  reused?: boolean;
  repaired?: boolean;
  /** Only a job has one. */
  exitCode?: number;
}

export type RunEventBody =
  | { type: "run.started"; pass: number }
  | { type: "run.interrupted"; reason: string }
  | { type: "run.paused"; reason: string }
  /** No agent starts before the time `until`, because the provider turns requests away. */
  | { type: "run.held"; reason: string; until: number }
  | { type: "run.ended"; status: EndStatus }
  | { type: "phase"; title: string }
  | { type: "log"; text: string }
  | { type: "warning"; text: string }
  /** Something other than a task failed, and the script went on. */
  | { type: "failure"; label: string; error: string }
  | { type: "provider.answered"; provider: string }
  | { type: "task.submitted"; task: string; kind: TaskKind; role?: string; label: string; phase?: string }
  | { type: "task.state"; task: string; state: TaskState }
  | { type: "task.health"; task: string; health: Health }
  | ({ type: "task.ended"; task: string } & TaskEnd)
  /** The item waits until its task changes state. */
  | { type: "inbox"; item: InboxItem };

/** A line of a run's events file. An event whose `id` is already there is not written again. */
export type RunEvent = RunEventBody & { id: string; at: number };
