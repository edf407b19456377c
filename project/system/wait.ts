import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `isDone` returns true. Returns false if the timeout passes first. */
export async function waitUntil(isDone: () => boolean | Promise<boolean>, timeoutMs = Infinity): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await isDone())) {
    if (performance.now() > deadline) return false;
    await sleep(20);
  }
  return true;
}

const RETRY_MS = 500;

/** Tries until it succeeds, or `onFailure` throws. */
export async function retryForever(work: () => Promise<void>, onFailure: (error: unknown) => void): Promise<void> {
  for (; ; await sleep(RETRY_MS)) {
    try {
      return await work();
    } catch (error) {
      onFailure(error);
    }
  }
}

/** Resolves as `work` does, or with `undefined` once the time has passed. */
export async function withTimeout<T>(work: Promise<T>, timeoutMs: number): Promise<T | undefined> {
  const done = new AbortController();
  try {
    return await Promise.race([work, sleep(timeoutMs, undefined, { signal: done.signal })]);
  } finally {
    done.abort();
  }
}
