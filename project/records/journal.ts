import { isFinal, type JournalEntry } from "../../protocol/calls.js";

/**
 * The results that a pass may reuse, earliest first. A failure stands within the pass that met it, so that the script
 * takes the same path again. A later pass tries that call anew, and reads the scripts that `workflow()` names again.
 */
export function reusableEntries(journal: readonly JournalEntry[], pass: number): JournalEntry[] {
  const latest = new Map<string, JournalEntry>();
  for (const entry of journal) {
    latest.delete(entry.id);
    latest.set(entry.id, entry);
  }
  return [...latest.values()].filter(
    ({ kind, outcome, pass: recordedIn }) => recordedIn === pass || (kind !== "script" && isFinal(outcome)),
  );
}
