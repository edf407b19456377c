import { type Call, isFinal, type Outcome } from "../work/calls.js";

/** One result, in the order in which the script was given it. */
export interface JournaledResult {
  kind: Call["kind"];
  id: string;
  pass: number;
  outcome: Outcome;
  /** The key of the workspace whose files the call has changed. */
  changed?: string;
}

export type JournalEntry =
  | JournaledResult
  /** When a timer rings or a question runs out, in milliseconds since 1970. */
  | { kind: "deadline"; id: string; pass: number; at: number }
  /** This pass took the call's result as it was, before anything changed its workspace. */
  | { kind: "reuse"; id: string; pass: number }
  /** Whatever the call did before this pass no longer counts. */
  | { kind: "discard"; id: string; pass: number };

/** What one pass takes over from the journal. */
export interface Memory {
  /** Earliest first. */
  results: JournaledResult[];
  deadlines: Record<string, number>;
  /** The pass in which each call was last discarded. */
  discards: Record<string, number>;
  /** The pass in which each result was last reused. */
  reuses: Record<string, number>;
  /** Each workspace that was changed, with the pass of the change. Its older results are stale, unless that pass reused them. */
  changes: [workspace: string, pass: number][];
}

/**
 * A failure or a deadline stands within the pass that met it, so that the script takes the same path again. A later
 * pass tries that call anew, and reads the scripts that `workflow()` names again.
 */
export function recall(journal: readonly JournalEntry[], pass: number): Memory {
  const latest = new Map<string, JournaledResult>();
  const memory: Memory = { results: [], deadlines: {}, discards: {}, reuses: {}, changes: [] };
  for (const entry of journal) {
    if (entry.kind === "deadline") {
      if (entry.pass === pass) memory.deadlines[entry.id] = entry.at;
    } else if (entry.kind === "reuse") {
      memory.reuses[entry.id] = entry.pass;
    } else if (entry.kind === "discard") {
      latest.delete(entry.id);
      memory.discards[entry.id] = entry.pass;
    } else {
      latest.delete(entry.id);
      latest.set(entry.id, entry);
      if (entry.changed !== undefined) memory.changes.push([entry.changed, entry.pass]);
    }
  }
  memory.results = [...latest.values()].filter(
    ({ kind, outcome, pass: recordedIn }) => recordedIn === pass || (kind !== "script" && isFinal(outcome)),
  );
  return memory;
}
