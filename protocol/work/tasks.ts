import type { Pause } from "../runs/run.js";
import type { Request } from "../sessions/requests.js";
import type { FollowUp } from "../sessions/turns.js";
import type { AgentCall, CallOptions, JobCall, Outcome, QuestionCall, RunCall, WorktreeCall } from "./calls.js";
import type { Usage } from "./usage.js";

export type TaskKind = "agent" | "job" | "question" | "run";

export interface Task<C = AgentCall | JobCall | QuestionCall | WorktreeCall | RunCall> {
  id: string;
  call: C;
  options: CallOptions;
  /** Work that was begun before this pass is stale or discarded, so the task starts over. */
  notBefore?: number;
  /** The calls before it in the script that have changed files since it last worked. */
  unseen?: string[];
  /** Someone else has changed these files, which it had read or written. It checks them once, in this pass or a later one. */
  outdated?: Outdated;
  followUp?: FollowUp;
}

export interface Outdated {
  pass: number;
  /** Relative to its workspace's root. */
  files: string[];
}

/** A task's id as it is shown. A child's is its parent's with an ending, which is kept. */
export function shortId(task: string): string {
  return task.replace(/^([0-9a-f]{8})[0-9a-f]{8}/, "$1");
}

/** An amount of spending: input plus output tokens, or dollars. */
export interface Budget {
  unit: "tokens" | "usd";
  amount: number;
}

/** How far an agent may go before it must come back to the supervisor. */
export interface Allowance {
  /** It makes no model call once all that it has ever spent is past this. */
  upTo?: Budget;
  /** It is finding out whether a rate limit has lifted. */
  isProbe?: boolean;
}

/** Why a task cannot go on just now. */
export type Wait =
  /** Nothing waits for it any more, or it was interrupted. It can go on at once. */
  | { reason: "handover" }
  | { reason: "allowance" }
  /** The agent has used up its `timeoutMs`, so the supervisor fails it. */
  | { reason: "timeout"; error: string }
  | { reason: "approval"; id: string; text: string }
  /** It goes on once its request has borne fruit. One that has been served is not given again. */
  | { reason: "request"; key: string; request?: Request }
  /** The run that it follows needs a person, so the session pauses with it. */
  | { reason: "paused"; pause: Pause }
  /** `replies` is how many the agent has had in all, which shows whether it gets further between two waits. */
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
