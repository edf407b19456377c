import type { Role } from "../../protocol/setup/roles.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { ModelStep } from "../../protocol/work/transcript.js";
import type { Guard } from "../permissions/guard.js";
import type { TaskContext } from "../tasks/context.js";
import type { PendingCall } from "../tasks/transcript.js";
import type { LoopRules } from "./next-action.js";

export interface Agent extends TaskContext<AgentCall> {
  role: Role;
  guard: Guard;
  rules: LoopRules;
  /** The system prompt. It is rebuilt from the current settings, which can change when a session is continued. */
  system: string;
}

/**
 * Does an agent's work, with a model and stepflow's tools, a coding CLI or a remote agent. A driver appends each step
 * to the transcript, from which the loop decides what comes next. Its methods reject with a `Suspension` or a
 * `ModelFailure`.
 */
export interface AgentDriver {
  /** Set if the agent uses the store of replies. */
  readonly reuse?: { find(): Promise<ModelStep | undefined>; forget(): Promise<void> };
  /** The loop's rules that differ for this driver. */
  readonly rules?: Partial<LoopRules>;
  /** True while a remote agent is still working on an earlier request, whose reply `ask` then collects. */
  readonly isAwaitingReply?: boolean;
  /** Requests the model's next reply. After a broken reply it may record none, and the loop then calls it again. */
  ask(withTools: boolean): Promise<void>;
  /** Records a result for a tool call that has none yet. */
  resolveToolCall(pending: PendingCall): Promise<void>;
  /** Called when the loop ends or is suspended. */
  close?(): Promise<void>;
}
