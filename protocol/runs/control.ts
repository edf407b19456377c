import type { Json } from "../json.js";
import type { Request } from "../sessions/requests.js";

/** What a person tells a run or a session. Each is a file in its folder, so it outlasts the worker and the engine. */
export type ControlBody =
  | { kind: "pause" }
  | { kind: "request"; request: Request }
  | { kind: "skip" | "retry"; task: string }
  | { kind: "send"; task: string; text: string }
  /**
   * `text` is the answer to a question, or the reason for a denial. An approval with a `rule` grants that rule too. An
   * answer that came over A2A has the caller's message as `a2a`.
   */
  | { kind: "approve" | "deny" | "answer"; item: string; text: string; rule?: string; a2a?: Json };

export type ControlMessage = ControlBody & { id: string; pass: number };

/** A control message that settles an item of the inbox. */
export type Decision = Extract<ControlMessage, { item: string }>;

export function isRequest(message: ControlMessage): message is Extract<ControlMessage, { kind: "request" }> {
  return message.kind === "request";
}

/** The Update that gives control messages to a live workflow. It returns a {@link ControlResult} for each. */
export const CONTROL_UPDATE = "control";

/** `too late` means that the task which the message is about had already ended. */
export type ControlResult = "applied" | "too late";

export const PAUSED_BY_USER = { kind: "paused", reason: "It was told to pause." } as const;

/** Something that waits for a person. */
export interface InboxItem {
  id: string;
  kind: "approval" | "question";
  task: string;
  text: string;
  choices?: string[];
  /** What the script gets if nobody answers by the deadline. */
  default?: Json;
  /** When a question's time runs out, in ISO format. */
  deadline?: string;
  /** Set if a remote agent asks the question, and so gets the answer. */
  remote?: true;
  /** The rule that would spare later approvals of the same action, and how long it would last. */
  always?: { rule: string; scope: "session" | "run" };
}

export interface InboxEntry extends InboxItem {
  runId: string;
  /** The label of the task that asks. */
  label: string;
}
