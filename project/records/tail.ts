// Finds a run's *tail* (docs/running.md): the calls that describe the files as they are now, since the run has written nothing after them.

import { passOf, type RunEvent } from "../../protocol/runs/events.js";
import type { JournalEntry, JournaledResult } from "../../protocol/runs/journal.js";
import { hasReturned } from "../../protocol/runs/status.js";
import type { Call, Outcome } from "../../protocol/work/calls.js";
import { type Basis, callOf } from "../../protocol/work/changes.js";
import { isOpening } from "../../protocol/work/transcript.js";
import type { ChangeHistory } from "../changes/history.js";
import type { RunFolder } from "./run-folder.js";

/** A call of the script that has begun. */
export interface StartedCall {
  id: string;
  kind: Call["kind"];
  /** Unset if the call is not a task, as for a worktree's merge. */
  label?: string;
  basis: Basis;
  /** The pass in which the call last ran. */
  pass: number;
  /** Unset while the call is in progress. */
  outcome?: Outcome;
  /** The agents that it has delegated to. */
  subagents: string[];
}

/** The last pass whose script returned. Calls that this pass did not make are no longer part of the run. */
export function lastCompletePass(events: readonly RunEvent[]): number {
  const end = events.findLast((event) => event.type === "run.ended" && hasReturned(event.status));
  return end ? passOf(end) : 0;
}

/** The results that the passes from `firstPass` on have used, in the script's order. */
function resultsInOrder(journal: readonly JournalEntry[], firstPass: number): JournaledResult[] {
  const results = new Map<string, JournaledResult>();
  const usedIn = new Map<string, number>();
  for (const entry of journal) {
    if (entry.kind === "deadline" || entry.kind === "answer") continue;
    if ("outcome" in entry) results.set(entry.id, entry);
    else if (entry.kind !== "reuse") results.delete(entry.id);
    usedIn.delete(entry.id);
    if (entry.pass >= firstPass) usedIn.set(entry.id, entry.pass);
  }
  // Calls that the latest pass has not reached yet come after those that it has.
  return [...usedIn].sort(([, a], [, b]) => b - a).flatMap(([id]) => results.get(id) ?? []);
}

/**
 * The finished calls of the passes from `firstPass` on, in the script's order, and then those in progress. Calls in
 * record format 1 have no `basis`, and are left out.
 */
export function callsOf(folder: RunFolder, events: readonly RunEvent[], firstPass: number): StartedCall[] {
  const journal = folder.journal();
  const tasks = new Map<string, { kind: "agent" | "job"; label: string }>();
  const subagents = new Map<string, Set<string>>();
  for (const event of events) {
    if (event.type !== "task.submitted" || (event.kind !== "agent" && event.kind !== "job")) continue;
    const { task, kind, label } = event;
    if (event.parent) subagents.set(callOf(task), (subagents.get(callOf(task)) ?? new Set<string>()).add(task));
    else if (passOf(event) >= firstPass) tasks.set(task, { kind, label });
  }
  const facts = (id: string): Pick<StartedCall, "id" | "label" | "subagents"> => ({
    id,
    label: tasks.get(id)?.label,
    subagents: [...(subagents.get(id) ?? [])],
  });
  const results = resultsInOrder(journal, firstPass);
  const hasResult = new Set(results.map(({ id }) => id));
  const discards = new Map(journal.flatMap(({ kind, id, pass }) => (kind === "discard" ? [[id, pass] as const] : [])));
  return [
    ...results.flatMap(({ id, kind, pass, outcome }) =>
      outcome.basis ? [{ ...facts(id), kind, pass, outcome, basis: outcome.basis }] : [],
    ),
    ...[...tasks].flatMap(([id, { kind }]) => {
      const opening = hasResult.has(id) ? undefined : folder.transcript(id).findLast(isOpening);
      if (!opening?.basis || opening.pass < (discards.get(id) ?? 0)) return [];
      return [{ ...facts(id), kind, pass: Infinity, basis: opening.basis }];
    }),
  ];
}

/** For each call, the workspaces in which the run has written nothing after it. */
export function tailOf(calls: readonly StartedCall[], history: ChangeHistory): Map<StartedCall, string[]> {
  const tail = new Map<StartedCall, string[]>();
  /**
   * By workspace, among the later calls that wrote to it: the position at which the last began, and the earliest pass.
   */
  const writers = new Map<string, { from: number; pass: number }>();
  for (const call of calls.toReversed()) {
    const workspaces = call.basis.workspaces.filter((workspace) => {
      const { from = 0, pass = Infinity } = writers.get(workspace) ?? {};
      // A call is in the tail if it ended after the last writer began, unless that is because a later pass redid it.
      return !call.outcome || (call.basis.seen >= from && call.pass <= pass);
    });
    tail.set(call, workspaces);
    for (const [workspace, position] of Object.entries(history.wrote.get(call.id) ?? {})) {
      const { from = 0, pass = Infinity } = writers.get(workspace) ?? {};
      const began = Math.min(position, history.began.get(call.id) ?? Infinity);
      writers.set(workspace, { from: Math.max(from, began), pass: Math.min(pass, call.pass) });
    }
  }
  return tail;
}
