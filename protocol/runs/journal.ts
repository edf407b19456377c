import { type Call, isFinal, type Outcome } from "../work/calls.js";

/** One result, in the order in which the script was given it. */
export interface JournaledResult {
  kind: Call["kind"];
  id: string;
  pass: number;
  outcome: Outcome;
}

export type JournalEntry =
  | JournaledResult
  /** When a timer rings or a question runs out, in milliseconds since 1970. */
  | { kind: "deadline"; id: string; pass: number; at: number }
  /** Whatever the call did before this pass no longer counts. */
  | { kind: "discard"; id: string; pass: number };

/** What one pass takes over from the journal. */
export interface Memory {
  /** Earliest first. */
  results: JournaledResult[];
  deadlines: Record<string, number>;
  /** The pass in which each call was last discarded. */
  discards: Record<string, number>;
}

/**
 * A failure or a deadline stands within the pass that met it, so that the script takes the same path again. A later
 * pass tries that call anew, and reads the scripts that `workflow()` names again.
 */
export function recall(journal: readonly JournalEntry[], pass: number): Memory {
  const latest = new Map<string, JournaledResult>();
  const memory: Memory = { results: [], deadlines: {}, discards: {} };
  for (const entry of journal) {
    if (entry.kind === "deadline") {
      if (entry.pass === pass) memory.deadlines[entry.id] = entry.at;
      continue;
    }
    latest.delete(entry.id);
    if (entry.kind === "discard") memory.discards[entry.id] = entry.pass;
    else latest.set(entry.id, entry);
  }
  memory.results = [...latest.values()].filter(
    ({ kind, outcome, pass: recordedIn }) => recordedIn === pass || (kind !== "script" && isFinal(outcome)),
  );
  return memory;
}
