import { getEnvironmentData, setEnvironmentData, type Worker as Thread } from "node:worker_threads";

const TICK_MS = 250;
const LONGEST_SILENCE_MS = 6000;
const PULSES = "stepflow pulses";

/** In the workflow's thread: the function with which the workflow says that its script has made many more calls. */
export function createPulse(): () => void {
  const pulses = (getEnvironmentData(PULSES) ?? new Int32Array(1)) as Int32Array;
  return () => Atomics.add(pulses, 0, 1);
}

/**
 * Calls `onStuck` when the workflow's thread has neither rested nor given a pulse for too long: the script has outrun
 * the interpreter's own limit, and Temporal would retry it for ever. It counts ticks, so time spent frozen or asleep is
 * not held against the script. Call it before the Temporal worker is created.
 */
export function watchForRunaway(onStuck: () => void): void {
  const pulses = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  setEnvironmentData(PULSES, pulses);
  process.on("worker", (thread: Thread) => {
    let lastSign = 0;
    let silentTicks = 0;
    setInterval(() => {
      const { idle } = thread.performance.eventLoopUtilization();
      const sign = idle + Atomics.load(pulses, 0);
      // A thread that is still loading has never been idle.
      silentTicks = idle > 0 && sign === lastSign ? silentTicks + 1 : 0;
      lastSign = sign;
      if (silentTicks * TICK_MS === LONGEST_SILENCE_MS) onStuck();
    }, TICK_MS).unref();
  });
}
