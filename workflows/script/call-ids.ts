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

  next(call: object, scope: string): string {
    const key = digest(JSON.stringify([scope, call], sortKeys));
    const earlier = this.occurrences.get(key) ?? 0;
    this.occurrences.set(key, earlier + 1);
    return earlier === 0 ? key : digest(`${key}/${earlier}`);
  }
}
