import type { AgentCall, CallOptions, JobCall, Outcome, QuestionCall, WorktreeCall } from "./calls.js";
import type { Usage } from "./usage.js";

export type TaskKind = "agent" | "job" | "question";

export interface Task<C = AgentCall | JobCall | QuestionCall | WorktreeCall> {
  id: string;
  call: C;
  options: CallOptions;
  /** Work that was begun before this pass is stale or discarded, so the task starts over. */
  notBefore?: number;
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
  | { reason: "approval"; id: string; text: string }
  | { reason: "rate-limit" | "quota"; error: string; retryAfterMs?: number }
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

/** Both count only time in which the task was at work in a worker that was awake. */
export interface Vitals {
  silentMs: number;
  workedMs: number;
}
