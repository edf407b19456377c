import type { Worker as Thread } from "node:worker_threads";

const TICK_MS = 250;
const LONGEST_TURN_MS = 6000;

/**
 * The SDK's own limit on an activation interrupts the thread inside a promise job, which aborts Node 20 before any
 * error is logged. So it is set out of reach, and {@link watchForRunaway} takes its place.
 */
export const NO_ACTIVATION_LIMIT = { isolateExecutionTimeout: "1h" };

/**
 * Calls `onStuck` when the workflow's thread has not rested for too long: the script has outrun the interpreter's own
 * limit, and Temporal would retry it for ever. It counts ticks, so time spent frozen or asleep is not held against the
 * script. Call it before the Temporal worker is created.
 */
export function watchForRunaway(onStuck: () => void): void {
  process.on("worker", (thread: Thread) => {
    let lastIdle = 0;
    let busyTicks = 0;
    setInterval(() => {
      const { idle } = thread.performance.eventLoopUtilization();
      // A thread that is still loading has never been idle.
      busyTicks = idle > 0 && idle === lastIdle ? busyTicks + 1 : 0;
      lastIdle = idle;
      if (busyTicks * TICK_MS === LONGEST_TURN_MS) onStuck();
    }, TICK_MS).unref();
  });
}
