import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `isDone` holds. Says whether it did within the time. */
export async function waitUntil(isDone: () => boolean | Promise<boolean>, timeoutMs = Infinity): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await isDone())) {
    if (performance.now() > deadline) return false;
    await sleep(20);
  }
  return true;
}
