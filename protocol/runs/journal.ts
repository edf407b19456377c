import type { AnswerPlace } from "../rehearsal/answers.js";
import type { CompiledScript } from "../setup/script.js";
import { type Call, isFinal, type Outcome } from "../work/calls.js";
import type { Outdated } from "../work/tasks.js";

/** One call's result. Results are journaled in the order in which the script received them. */
export interface JournaledResult {
  kind: Call["kind"];
  id: string;
  pass: number;
  outcome: Outcome;
  /** Only in format 1: the key of the workspace whose files the call has changed, in a pass after the first. */
  changed?: string;
}

export type JournalEntry =
  | JournaledResult
  /** When a timer fires or a question times out, in milliseconds since 1970. */
  | { kind: "deadline"; id: string; pass: number; at: number }
  /** In a rehearsal, which of the given answers is the call's. */
  | ({ kind: "answer"; id: string; pass: number } & AnswerPlace)
  /** This pass reused the call's result, before anything changed the call's workspace. */
  | { kind: "reuse"; id: string; pass: number }
  /** Whatever the call did before this pass no longer counts. */
  | { kind: "discard"; id: string; pass: number }
  /** The call must be checked against the files again. `files` lists outside changes, if those are the reason. */
  | ({ kind: "outdated"; id: string } & Outdated);

/** What one pass takes over from the journal. */
export interface JournalState {
  /** Earliest first. */
  results: JournaledResult[];
  deadlines: Record<string, number>;
  answers: Record<string, AnswerPlace>;
  /** The pass in which each call was last discarded. */
  discards: Record<string, number>;
  /** The pass in which each result was last reused. */
  reuses: Record<string, number>;
  outdated: Record<string, Outdated>;
  /** For each call that has begun and has no reusable result, the last position in changes.jsonl that it has seen. */
  unfinished: Record<string, number>;
  /**
   * Only from format 1: each changed workspace, with the pass of the change. The workspace's older results are stale,
   * unless that pass reused them.
   */
  changes: [workspace: string, pass: number][];
}

/** A script that `workflow()` has loaded is loaded again, unless it is a bundled one, which an upgrade may have rewritten. */
function outlastsPass({ kind, outcome }: JournaledResult): boolean {
  if (!isFinal(outcome)) return false;
  return (
    kind !== "script" || /\/examples\/bundled\/\w+\.js$/.test((JSON.parse(outcome.json ?? "") as CompiledScript).path)
  );
}

/**
 * Folds the journal into the state that `pass` starts from. Failures and deadlines are kept within their own pass, so
 * that the script takes the same path again. A later pass retries those calls.
 */
export function journalStateOf(journal: readonly JournalEntry[], pass: number): JournalState {
  const latest = new Map<string, JournaledResult>();
  const state: JournalState = {
    results: [],
    deadlines: {},
    answers: {},
    discards: {},
    reuses: {},
    outdated: {},
    unfinished: {},
    changes: [],
  };
  for (const entry of journal) {
    const { id } = entry;
    if (entry.kind === "deadline") {
      if (entry.pass === pass) state.deadlines[id] = entry.at;
    } else if (entry.kind === "answer") {
      state.answers[id] = { key: entry.key, position: entry.position };
    } else if (entry.kind === "reuse") {
      state.reuses[id] = entry.pass;
    } else if (entry.kind === "discard") {
      latest.delete(id);
      state.discards[id] = entry.pass;
    } else if (entry.kind === "outdated") {
      const result = latest.get(id);
      if (result) state.unfinished[id] = result.outcome.basis?.seen ?? 0;
      latest.delete(id);
      state.outdated[id] = { pass: entry.pass, files: entry.files };
    } else {
      latest.delete(id);
      latest.set(id, entry);
      if (entry.changed !== undefined) state.changes.push([entry.changed, entry.pass]);
    }
  }
  for (const result of latest.values()) {
    const { id, outcome } = result;
    if (result.pass === pass || outlastsPass(result)) state.results.push(result);
    else state.unfinished[id] = outcome.basis?.seen ?? 0;
  }
  return state;
}
