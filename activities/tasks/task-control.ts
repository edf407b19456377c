import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Allowance, TaskHeartbeat, TaskResult, Wait } from "../../protocol/work/tasks.js";
import { NO_USAGE } from "../../protocol/work/usage.js";

const CHECK_FOR_STOP_MS = 200;
const POLL_SHARE = 0.1;

/** Thrown by a task that cannot continue for now. Its progress is already saved in its transcript. */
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
  /** How long the task has worked since it was last started or continued, excluding time spent frozen. */
  readonly workedMs: number;
  /** Returns the details for the task's heartbeats. */
  describe?: () => Pick<TaskHeartbeat, "doing" | "tokens">;
  /** Tells the watchdog that the task is making progress, or is in a wait that does not count as a stall. */
  progress(): void;
  /** Stops the work at once, by aborting {@link signal}. */
  suspend(wait: Wait): void;
  /** Call this where stopping loses no work. It suspends the task if no activity attempt is waiting for its result. */
  throwIfShouldStop(): void;
}

/** Awaits `waiting`, and reports progress to the watchdog for up to `limitMs`. Rejects if the task is interrupted. */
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

/** The time until the next poll: a share of the wait so far, within these bounds. */
export function pollDelay(
  { workedMs }: TaskControl,
  { shortest, longest }: Record<"shortest" | "longest", number>,
): number {
  return Math.min(Math.max(shortest, workedMs * POLL_SHARE), longest);
}

/** Waits between two polls. Throws a {@link Suspension} as soon as the work should stop. */
export async function sleepUnlessStopped(control: TaskControl, ms: number): Promise<void> {
  for (const until = Date.now() + ms; Date.now() < until; await sleep(CHECK_FOR_STOP_MS)) control.throwIfShouldStop();
}

/** The result of work that has no transcript, and was suspended. Any other error is thrown again. */
export function suspendedBy(error: unknown): TaskResult {
  if (error instanceof Suspension) return { kind: "suspended", wait: error.wait, usage: NO_USAGE };
  throw error;
}
