import { changesBy } from "../../project/records/changes.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { callsOf } from "../../project/records/tail.js";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { Outcome } from "../../protocol/work/calls.js";
import { changedPaths, type StaleCall } from "../../protocol/work/changes.js";
import { INTEGRATION } from "../../protocol/work/workspaces.js";

/** The key of the worktree, if the outcome is that of its merge. */
function mergedBy(outcome: Outcome | undefined): string | undefined {
  const value = tryParseJson(outcome?.json ?? "");
  return isRecord(value) && "ok" in value ? outcome?.basis?.workspaces[0] : undefined;
}

/**
 * The merges that earlier passes made and this pass has not asked for. Their work is still on the integration branch.
 */
export function findDroppedMerges(folder: RunFolder, events: readonly RunEvent[], pass: number): StaleCall[] {
  const history = folder.changes.read();
  if (pass === 1 || !history.workspaces.has(INTEGRATION)) return [];
  const steps = callsOf(folder, events, pass).filter(({ kind }) => kind === "worktree");
  const handled = new Set(steps.map(({ outcome }) => mergedBy(outcome)));
  const dropped = new Map<string, StaleCall>();
  for (const entry of folder.journal()) {
    const key = entry.kind === "worktree" ? mergedBy(entry.outcome) : undefined;
    const wroteAt = history.wrote.get(entry.id)?.[INTEGRATION] ?? 0;
    if (key === undefined || handled.has(key) || wroteAt <= history.acceptedAt(entry.id)) continue;
    const files = changedPaths(changesBy([folder], { workspace: INTEGRATION, task: entry.id }));
    dropped.set(entry.id, { task: entry.id, label: `merge of ${key}`, files });
  }
  return [...dropped.values()];
}
