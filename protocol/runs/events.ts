import type { Finding } from "../findings/finding.js";
import type { Request } from "../sessions/requests.js";
import type { StaleCall } from "../work/changes.js";
import type { Usage } from "../work/usage.js";
import type { InboxItem } from "./control.js";
import type { EndStatus, Health, TaskEnd, TaskState } from "./status.js";

export interface TaskIdentity {
  kind: "agent" | "job" | "question" | "run";
  role?: string;
  /** For a run, the label is the run's id. */
  label: string;
  phase?: string;
  /** The task that delegated this one. Unset if the script started it. */
  parent?: string;
  turn?: string;
}

/** Something that a task was not permitted to do. */
export interface RefusedAction {
  task: string;
  label: string;
  /** The tool's name, `job`, or `start` for an agent whose role was refused. */
  action: string;
  reason: string;
}

export type RunEventBody =
  | { type: "run.started"; pass: number }
  | { type: "run.interrupted"; reason: string }
  | { type: "run.paused"; reason: string }
  /** The provider is rejecting requests, so none of its agents starts before the time `until`. */
  | { type: "run.held"; reason: string; until: number; provider?: string }
  | { type: "run.ended"; status: EndStatus }
  | { type: "phase"; title: string }
  | { type: "log"; text: string }
  | { type: "warning"; text: string; refusal?: RefusedAction; unusedAnswer?: string }
  /** `index` counts the script's calls of `finding()`. With `null`, that finding is withdrawn. */
  | { type: "finding"; index: number; finding: Finding | null }
  /** Something other than a task failed, and the script went on. */
  | { type: "failure"; label: string; error: string }
  /** All the results that are stale now. */
  | { type: "stale"; calls: StaleCall[] }
  | { type: "provider.answered"; provider: string }
  | { type: "batch.submitted"; provider: string; batch: string; calls: number }
  | ({ type: "task.submitted"; task: string } & TaskIdentity)
  | { type: "task.state"; task: string; state: TaskState; waitsFor?: "batch" }
  | { type: "task.health"; task: string; health: Health }
  | ({ type: "task.ended"; task: string } & TaskEnd)
  /** The item waits until its task changes state. */
  | { type: "inbox"; item: InboxItem }
  | { type: "request"; key: string; from: string; request: Request; refusal?: string }
  /** The main agent starts on a message or on notifications. `spent` is the session's total usage so far. */
  | { type: "stint.started"; stint: string; spent: Usage }
  /** The channel was idle for too long. */
  | { type: "channel.closed"; channel: string }
  /** The main agent delegated without authorization. */
  | { type: "unauthorized"; tool: string };

/** A line of a run's events file. An event whose `id` is already there is not written again. */
export type RunEvent = RunEventBody & { id: string; at: number };

export function passOf({ id }: RunEvent): number {
  return Number.parseInt(id, 10);
}
