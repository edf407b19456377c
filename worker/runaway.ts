import { Worker as Thread } from "node:worker_threads";
import { packagePath } from "../project/paths.js";

const TICK_MS = 250;
const LONGEST_SILENCE_MS = 6000;

/**
 * Starts the workflow's thread, where the SDK looks for it. Resolves if that has neither rested nor given a pulse for
 * too long: the script has outrun the interpreter's own limit, and Temporal would retry it for ever. It counts ticks,
 * so time spent frozen or asleep is not held against the script.
 */
export function startWatchedThread(): Promise<void> {
  const pulses = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const thread = new Thread(packagePath("dist", "worker", "thread.js"), { workerData: pulses });
  Object.assign(globalThis, { workflowThread: thread });
  let lastSign = 0;
  let silentTicks = 0;
  return new Promise((resolve) => {
    setInterval(() => {
      const { idle } = thread.performance.eventLoopUtilization();
      const sign = idle + Atomics.load(pulses, 0);
      // A thread that is still loading has never been idle.
      silentTicks = idle > 0 && sign === lastSign ? silentTicks + 1 : 0;
      lastSign = sign;
      if (silentTicks * TICK_MS === LONGEST_SILENCE_MS) resolve();
    }, TICK_MS).unref();
  });
}
