import type { Allowance, Wait } from "../../protocol/work/tasks.js";

/** Thrown by work that cannot go on just now. All that it has done is in its transcript. */
export class Suspension extends Error {
  override readonly name = "Suspension";
  readonly wait: Wait;

  constructor(wait: Wait) {
    super(`The task waits: ${wait.reason}`);
    this.wait = wait;
  }
}

/** What ties a task's work to the supervisor. */
export interface Oversight {
  /** Aborted, with a {@link Suspension}, when the work must stop at once. */
  readonly signal: AbortSignal;
  readonly allowance: Allowance;
  /** The task moves, or waits for something that is no stall. */
  progress(): void;
  /** Marks a place where stopping loses nothing. It suspends the work if nothing waits for it any more. */
  checkpoint(): void;
}
