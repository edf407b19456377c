import { digest } from "../../protocol/digest.js";
import { isRecord } from "../../protocol/json.js";

function sortKeys(_key: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/**
 * Gives each call the id under which it is journaled: a hash of what decides its result, and of how many such calls
 * came before it in its scope. The recipe is part of the record format, since a change would orphan stored results.
 * The script's events are named in the same way.
 */
export class CallIds {
  private readonly occurrences = new Map<string, number>();

  /** `skips` says how many of the ids from the next one on to pass over. `idAt(0)` is that next one. */
  next(call: object, scope: string, skips?: (idAt: (offset: number) => string) => number): string {
    const key = digest(JSON.stringify([scope, call], sortKeys));
    const earlier = this.occurrences.get(key) ?? 0;
    const idAt = (offset: number): string => (earlier + offset === 0 ? key : digest(`${key}/${earlier + offset}`));
    const skipped = skips?.(idAt) ?? 0;
    this.occurrences.set(key, earlier + skipped + 1);
    return idAt(skipped);
  }
}
