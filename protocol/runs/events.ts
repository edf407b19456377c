import type { Request } from "../sessions/requests.js";
import type { Matches } from "../work/calls.js";
import type { StaleCall } from "../work/changes.js";
import type { TaskKind } from "../work/tasks.js";
import type { Usage } from "../work/usage.js";
import type { InboxItem } from "./control.js";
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
  /** What its parent is told, which may be cut. A script's task has none: its result is in the journal. */
  result?: string;
  matches?: Matches;
  /** The user, or the task that told it to stop. */
  stoppedBy?: string;
}

export interface TaskIdentity {
  kind: TaskKind;
  role?: string;
  /** A run's is its id. */
  label: string;
  phase?: string;
  /** The task that it works for, if it is not the script's. */
  parent?: string;
  turn?: string;
}

export type RunEventBody =
  | { type: "run.started"; pass: number }
  | { type: "run.interrupted"; reason: string }
  | { type: "run.paused"; reason: string }
  /** None of the provider's agents starts before the time `until`, because it turns requests away. */
  | { type: "run.held"; reason: string; until: number; provider?: string }
  | { type: "run.ended"; status: EndStatus }
  | { type: "phase"; title: string }
  | { type: "log"; text: string }
  | { type: "warning"; text: string }
  /** Something other than a task failed, and the script went on. */
  | { type: "failure"; label: string; error: string }
  /** All the results that are stale now. */
  | { type: "stale"; calls: StaleCall[] }
  | { type: "provider.answered"; provider: string }
  | ({ type: "task.submitted"; task: string } & TaskIdentity)
  | { type: "task.state"; task: string; state: TaskState }
  | { type: "task.health"; task: string; health: Health }
  | ({ type: "task.ended"; task: string } & TaskEnd)
  /** The item waits until its task changes state. */
  | { type: "inbox"; item: InboxItem }
  | { type: "request"; key: string; from: string; request: Request; refusal?: string }
  /** The main agent takes up a message, or is woken. `spent` is all that the session has spent so far. */
  | { type: "stint.started"; stint: string; spent: Usage }
  /** It had nothing to do for too long. */
  | { type: "channel.closed"; channel: string }
  /** The main agent delegated without the user's word. */
  | { type: "unauthorized"; tool: string };

/** A line of a run's events file. An event whose `id` is already there is not written again. */
export type RunEvent = RunEventBody & { id: string; at: number };
