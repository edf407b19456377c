import { digest } from "../../protocol/digest.js";
import { isRecord } from "../../protocol/json.js";

function sortKeys(_key: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/**
 * Assigns each call the id under which it is journaled: a hash of the call, and of how many identical calls came before
 * it in its call scope. The formula is part of the record format, since a change would orphan stored results. The
 * script's events get their ids in the same way.
 */
export class CallIds {
  private readonly occurrences = new Map<string, number>();

  /** Returns the call's id. `skips` returns how many of the candidate ids to skip, where `idAt(0)` is the first. */
  next(call: object, scope: string, skips?: (idAt: (offset: number) => string) => number): string {
    const key = digest(JSON.stringify([scope, call], sortKeys));
    const earlier = this.occurrences.get(key) ?? 0;
    const idAt = (offset: number): string => (earlier + offset === 0 ? key : digest(`${key}/${earlier + offset}`));
    const skipped = skips?.(idAt) ?? 0;
    this.occurrences.set(key, earlier + skipped + 1);
    return idAt(skipped);
  }

  /** Counts the call, and returns how many identical ones were counted before it in any call scope. */
  countInRun(call: object): number {
    const key = digest(JSON.stringify(call, sortKeys));
    const earlier = this.occurrences.get(key) ?? 0;
    this.occurrences.set(key, earlier + 1);
    return earlier;
  }
}
