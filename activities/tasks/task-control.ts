import { once } from "node:events";
import type { Allowance, TaskHeartbeat, Wait } from "../../protocol/work/tasks.js";

/** Thrown by work that cannot go on just now. All that it has done is in its transcript. */
export class Suspension extends Error {
  override readonly name = "Suspension";
  readonly wait: Wait;

  constructor(wait: Wait) {
    super(`The task waits: ${wait.reason}`);
    this.wait = wait;
  }
}

/** How a running task reports its progress, and learns that it must stop. */
export interface TaskControl {
  /** Aborted, with a {@link Suspension}, when the work must stop at once. */
  readonly signal: AbortSignal;
  readonly allowance: Allowance;
  /** How long the task has worked since it was last started or continued. Time in which the process was frozen is left out. */
  readonly workedMs: number;
  /** Gives the details for the task's heartbeats. */
  describe?: () => Pick<TaskHeartbeat, "doing" | "tokens">;
  /** Tells the watchdog that the task is making progress, or is waiting for something that does not count as a stall. */
  progress(): void;
  /** Stops the work at once, by aborting {@link signal}. */
  suspend(wait: Wait): void;
  /** To be called where stopping loses nothing. It suspends the work if no attempt waits for it any more. */
  throwIfShouldStop(): void;
}

/** Waits for something that does not count as a stall until `limitMs` has passed. An interruption ends the wait. */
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
