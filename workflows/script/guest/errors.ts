import { MISSING_GLOBALS } from "../../../protocol/setup/script-api.js";
import { OUT_OF_MEMORY } from "../messages.js";
import { send, siteOf } from "./bridge.js";

/** Errors that are already among the run's failures. */
const recorded = new WeakSet<object>();

/** The place in the script that is running now. */
function currentSite(): string {
  return siteOf(new Error()) ?? "script";
}

export function warn(text: string): void {
  send({ type: "event", event: { type: "warning", text: `${currentSite()}: ${text}` } });
}

/** A replacer for `JSON.stringify`, which would otherwise write a set, a map or an error as an empty object. */
export function plainData(_key: string, value: unknown): unknown {
  if (value instanceof Error) return String(value);
  return value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value) : value;
}

/** Any value as text for a person. */
export function show(value: unknown): string {
  if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value, plainData);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

export function describeError(error: unknown): string {
  // QuickJS throws null when it has no memory left to make the error with.
  if (error === null) return `${OUT_OF_MEMORY} (Or else it threw null.)`;
  if (!(error instanceof Error)) return `The script threw ${show(error)}`;
  const hint = MISSING_GLOBALS.get(/^(\w+) is not defined$/.exec(error.message)?.[1] ?? "");
  const plain = error.name === "Error" ? error.message : `${error.name}: ${error.message}`;
  const reason = error.message === "out of memory" ? OUT_OF_MEMORY : hint ? `${plain}. ${hint}` : plain;
  const site = siteOf(error);
  return site ? `${site}: ${reason}` : reason;
}

export function markRecorded(error: Error): void {
  recorded.add(error);
}

/** Records an error that the script continues after as a failure of the run, at most once. */
export function recordFailure(label: string, error: unknown): void {
  if (error instanceof Error && recorded.has(error)) return;
  if (error instanceof Error) recorded.add(error);
  send({ type: "event", event: { type: "failure", label, error: describeError(error) } });
}
