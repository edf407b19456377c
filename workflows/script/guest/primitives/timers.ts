import { request, withdraw } from "../calls.js";
import { show } from "../errors.js";
import { LONGEST_WAIT_MS } from "./options.js";

/** The call id of each timer. The handle that `setTimeout` returns is the index plus 1. */
const timers: string[] = [];

function startTimer(ms: number): ReturnType<typeof request> {
  return request({ kind: "timer", ms: Math.min(Math.max(0, ms), LONGEST_WAIT_MS) });
}

export function sleep(ms: unknown): Promise<void> {
  if (typeof ms !== "number" || Number.isNaN(ms)) {
    throw new TypeError(`sleep() takes a number of milliseconds, but was given ${show(ms)}.`);
  }
  return startTimer(ms).then(() => undefined);
}

export function setTimeout(callback: unknown, ms: unknown, ...args: unknown[]): number {
  if (typeof callback !== "function")
    throw new TypeError("setTimeout() takes a function first. To wait, use await sleep(ms).");
  const timer = startTimer(Number(ms) || 0);
  void timer.then(() => (callback as (...given: unknown[]) => unknown)(...args));
  return timers.push(timer.id);
}

export function clearTimeout(timer: unknown): void {
  const id = timers[Number(timer) - 1];
  if (id !== undefined) withdraw(id);
}
