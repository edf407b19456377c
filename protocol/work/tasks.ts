import type { GivenAnswer } from "../rehearsal/answers.js";
import type { InboxItem } from "../runs/control.js";
import type { Pause } from "../runs/run.js";
import type { Request } from "../sessions/requests.js";
import type { FollowUp } from "../sessions/turns.js";
import type { Budget } from "./budget.js";
import type { AgentCall, CallOptions, JobCall, Outcome, QuestionCall, RunCall, WorktreeCall } from "./calls.js";
import type { Usage } from "./usage.js";

export interface Task<C = AgentCall | JobCall | QuestionCall | WorktreeCall | RunCall> {
  id: string;
  call: C;
  options: CallOptions;
  /** Work that was begun before this pass is stale or discarded, so the task starts over. */
  notBefore?: number;
  /** The ids of earlier calls in the script that have changed files since this task last ran. */
  unseen?: string[];
  /** Outside changes to files that the task had read or written. The task checks them once, in this pass or later. */
  outdated?: Outdated;
  followUp?: FollowUp;
  /** Set for an agent that uses the store of replies. */
  reuse?: Reuse;
  /** In a rehearsal, what the given answers say about the call. */
  answer?: GivenAnswer;
}

export interface Reuse {
  /** How many identical calls the script has made before this one. */
  occurrence: number;
  /** The agent's parent was told to run again, so it too reads nothing from the store. */
  isFresh?: boolean;
}

export interface Outdated {
  pass: number;
  /** Relative to the root of the task's workspace. */
  files: string[];
}

/** A task's id, shortened for display. A subagent's suffix is kept. */
export function shortId(task: string): string {
  return task.replace(/^([0-9a-f]{8})[0-9a-f]{8}/, "$1");
}

/** How far an agent may go before it must come back to the supervisor. */
export interface Allowance {
  /** The agent makes no further model call once its cumulative spending exceeds this. */
  upTo?: Budget;
  /** The agent is testing whether a rate limit has lifted. */
  isProbe?: boolean;
}

/** The agent's model call goes through a batch. The budget sets the `expected` usage aside meanwhile. */
export interface BatchWait {
  reason: "batch";
  request: string;
  expected: Usage;
}

/** Why a task cannot go on just now. */
export type Wait =
  /** No activity attempt waits for the task any more, or the task was interrupted. It can continue at once. */
  | { reason: "handover" }
  | { reason: "allowance" }
  | BatchWait
  /** The agent has used up its `timeoutMs`, so the supervisor fails it. */
  | { reason: "timeout"; error: string }
  | ({ reason: "approval" } & Pick<InboxItem, "id" | "text" | "always">)
  /** A remote agent needs a person's answer. */
  | ({ reason: "question" } & Pick<InboxItem, "id" | "text" | "choices">)
  /** The task continues once its request is fulfilled. `request` is unset if it has already been recorded. */
  | { reason: "request"; key: string; request?: Request }
  /** The run that the task follows needs the user, so the session pauses with it. */
  | { reason: "paused"; pause: Pause }
  /** `replies` is the agent's total number of replies, which shows whether it made progress between two waits. */
  | { reason: "rate-limit" | "quota"; error: string; retryAfterMs?: number; replies: number }
  /** A person must give another key, so the run pauses. */
  | { reason: "key"; error: string }
  /** No agent can work, so the run fails. */
  | { reason: "unusable"; error: string };

/** The task's state is in its transcript, from which it continues when it is run again. */
interface Suspended {
  kind: "suspended";
  wait: Wait;
  usage: Usage;
}

export type TaskResult = Outcome | Suspended;

/** A running task's progress, which travels as its activity's heartbeat details. */
export interface TaskHeartbeat {
  task: string;
  /** What it is doing, such as "waiting for the model". */
  doing?: string;
  /** Input and output tokens so far. */
  tokens?: number;
  /** How long it has made no progress. Only time in which its worker was running counts. */
  silentMs: number;
}

/** One attempt of a task's Temporal activity, as the code that does the work sees it. */
export interface Attempt {
  heartbeat(details: TaskHeartbeat): void;
  /** Rejects when the attempt is cancelled or has timed out. */
  readonly cancelled: Promise<never>;
}
