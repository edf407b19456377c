import { once } from "node:events";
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
export interface TaskControl {
  /** Aborted, with a {@link Suspension}, when the work must stop at once. */
  readonly signal: AbortSignal;
  readonly allowance: Allowance;
  /** The task moves, or waits for something that is no stall. */
  progress(): void;
  /** Marks a place where stopping loses nothing. It suspends the work if nothing waits for it any more. */
  checkpoint(): void;
}

/** Waits for something that is no stall within its time limit. An interruption ends the wait. */
export async function withoutStalling<T>(control: TaskControl, waiting: Promise<T>, limitMs = Infinity): Promise<T> {
  const until = performance.now() + limitMs;
  const ticks = setInterval(() => performance.now() < until && control.progress(), 1000);
  const done = new AbortController();
  const interrupted = async (): Promise<never> => {
    if (!control.signal.aborted) await once(control.signal, "abort", { signal: done.signal });
    throw control.signal.reason;
  };
  try {
    return await Promise.race([waiting, interrupted()]);
  } finally {
    done.abort();
    clearInterval(ticks);
  }
}
