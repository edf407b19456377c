import type { Request } from "../sessions/requests.js";

/** What a person tells a run or a session. Each is a file in its folder, so it outlasts the worker and the engine. */
export type OrderBody =
  | { kind: "pause" }
  | { kind: "request"; request: Request }
  | { kind: "skip" | "retry"; task: string }
  | { kind: "send"; task: string; text: string }
  /** `text` is the answer to a question, or the reason for a denial. */
  | { kind: "approve" | "deny" | "answer"; item: string; text: string };

export type Order = OrderBody & { id: string; pass: number };

/** An order that settles an item of the inbox. */
export type Decision = Extract<Order, { item: string }>;

export function isRequest(order: Order): order is Extract<Order, { kind: "request" }> {
  return order.kind === "request";
}

/** The signal with which a worker hands new orders to its workflow. */
export const ORDERS_SIGNAL = "orders";

export const TOLD_TO_PAUSE = { kind: "paused", reason: "It was told to pause." } as const;

/** Something that waits for a person. */
export interface InboxItem {
  id: string;
  kind: "approval" | "question";
  task: string;
  text: string;
  choices?: string[];
}
