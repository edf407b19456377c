// Checks a run's results against the files at two points: when a worker starts on the run, and when the run ends.
import { join } from "node:path";
import { restartScript } from "../../control/resume.js";
import { applyPlan, planChanges } from "../../project/changes/reapply.js";
import { changesBy } from "../../project/records/changes.js";
import { recordPlace, relocator } from "../../project/records/places.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { RunWriter } from "../../project/records/run-writer.js";
import { lastCompletePass } from "../../project/records/tail.js";
import { writeJson } from "../../project/system/files.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { JournalEntry } from "../../protocol/runs/journal.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import { RECORD_FORMAT } from "../../protocol/runs/run.js";
import { plural, someOf } from "../../protocol/text.js";
import { isFinal } from "../../protocol/work/calls.js";
import {
  ANY_FILE,
  CHECKOUT,
  changedPaths,
  combine,
  type FileChange,
  type StaleCall,
} from "../../protocol/work/changes.js";
import type { RunContext } from "../run-context.js";
import { findDroppedMerges } from "./dropped-merges.js";
import { findExternalEdits, type OutdatedCall } from "./external-edits.js";

const MAX_NAMED = 10;
const LOOKUPS: Record<string, string> = { listing: "listFiles()", place: "finding()" };
const UNCHECKED =
  "An older stepflow made some of this run's results, so they cannot be checked against the files. If you have changed files since, redo a call with --rerun <task>.";
const DROPPED_MERGE =
  "The integration branch has work from an earlier pass that the script no longer merges. Revert it there if you do not want it. `resume --stale keep` then accepts the branch as it is.";

function hasUncheckedResults(folder: RunFolder): boolean {
  return folder.journal().some((entry) => (entry.kind === "agent" || entry.kind === "job") && !entry.outcome.basis);
}

function listed(outdated: OutdatedCall[]): StaleCall[] {
  return outdated.flatMap(({ call: { id, label }, files }) =>
    label === undefined ? [] : [{ task: id, label, files }],
  );
}

function describe(title: string, outdated: OutdatedCall[]): string[] {
  if (outdated.length === 0) return [];
  const lines = outdated
    .slice(0, MAX_NAMED)
    .map(
      ({ call, files }) => `- ${call.label ?? LOOKUPS[call.kind] ?? "a worktree's diff or merge"}: ${someOf(files)}`,
    );
  const more = outdated.length - MAX_NAMED;
  return [[title, ...lines, ...(more > 0 ? [`- and ${plural(more, "more call")}`] : [])].join("\n")];
}

/** Reapplies the run's changes to the checkout from the records, since a fresh clone lacks them. */
async function restoreEdits(folder: RunFolder): Promise<string[]> {
  const { changes } = folder;
  const [history, own] = [changes.read(), changesBy([folder])];
  const source = changes.sourceOf(CHECKOUT);
  const { root } = source;
  const missing: FileChange[] = [];
  for (const [path, steps] of combine(own.filter((change) => change.path !== ANY_FILE))) {
    // Skips a file that was copied in its last recorded state, or whose change had been reverted before the copy.
    const last = history.of(CHECKOUT).files.get(path);
    if (last !== steps[0]?.before && last !== (await changes.contents.capture(join(root, path))))
      missing.push(...steps);
  }
  const plan = await planChanges(source, missing);
  await applyPlan(root, plan);
  const [made, missed] = [[...plan.writes.keys()], [...plan.overlaps, ...plan.notKept]];
  return [
    ...(made.length > 0 ? [`This checkout lacked the run's changes to ${someOf(made)}, so they are made again.`] : []),
    ...(missed.length > 0 ? [`The run's changes to ${someOf(missed)} cannot be made again in this checkout.`] : []),
  ];
}

/**
 * Marks the calls to be run again, and returns those marked. If the current pass has already started tasks, this begins
 * a new pass.
 */
async function redo(folder: RunFolder, events: readonly RunEvent[], outdated: OutdatedCall[]): Promise<OutdatedCall[]> {
  const hasWorked = events
    .slice(events.findLastIndex(({ type }) => type === "run.started"))
    .some(({ type }) => type === "task.submitted");
  // A failed call is retried in the next pass anyway, and does not by itself justify a new pass.
  const isDue = outdated.some(({ call: { outcome } }) => !hasWorked || !outcome || isFinal(outcome));
  if (!isDue) return [];
  const pass = await restartScript(folder, hasWorked);
  const journal = outdated.map(
    ({ call: { id, kind }, files }): JournalEntry =>
      kind === "agent" ? { kind: "outdated", id, pass, files } : { kind: "discard", id, pass },
  );
  await RunWriter.once(folder, (writer) => writer.record({ journal, events: [] }));
  return outdated;
}

/** Decides which outdated calls are redone, listed as stale or accepted, and returns the warnings for the user. */
async function resolveOutdatedCalls(
  folder: RunFolder,
  events: readonly RunEvent[],
  changed: string[],
): Promise<{ stale: StaleCall[]; warnings: string[] }> {
  const { onStale } = folder.manifest();
  const run = { folder, setup: folder.setup(), relocate: relocator(folder) };
  const outdated = await findExternalEdits(run, { events, firstPass: lastCompletePass(events), isAtEnd: false });
  const wasListed = new Set(RunProgress.of(events).stale.map(({ task }) => task));
  const accepted = outdated.filter(
    ({ call, isSafeToRedo }) => onStale === "keep" && (!isSafeToRedo || wasListed.has(call.id)),
  );
  const rest = outdated.filter((one) => !accepted.includes(one));
  // Records the accepted state of the files, so that later changes can be distinguished from it.
  for (const workspace of new Set(accepted.flatMap(({ call }) => call.basis.workspaces)))
    await folder.changes.observe(workspace);
  const redone = await redo(
    folder,
    events,
    rest.filter(({ isSafeToRedo }) => isSafeToRedo || onStale === "rerun"),
  );
  await folder.changes.accept({
    tasks: onStale === "keep" ? [...new Set([...wasListed, ...accepted.map(({ call }) => call.id)])] : [],
    pass: folder.manifest().pass,
    redone: redone.flatMap(({ call }) => (call.kind === "job" ? call.id : [])),
  });
  const kept = rest.filter(({ isSafeToRedo }) => !isSafeToRedo && onStale !== "rerun");
  const unaffected = `Files have changed since the run last worked: ${someOf(changed)}. No call is done again for that. To redo one, add --rerun <task>.`;
  const warnings = [
    ...describe("Files have changed under these calls, so they are done again:", redone),
    ...describe(
      "Files have changed under these calls. They may have had effects, so they are kept as stale. `resume --stale rerun` runs them again, and `--stale keep` accepts them:",
      kept,
    ),
    ...(outdated.length === 0 && changed.length > 0 ? [unaffected] : []),
  ];
  return { stale: listed(kept), warnings };
}

/** Brings the records up to date with the files, before any task runs. The caller holds the run's lock. */
export async function checkOnStart(folder: RunFolder): Promise<void> {
  const events = folder.events().entries;
  const { changes } = folder;
  const warnings: string[] = [];
  let isCopy = false;
  await recordPlace(folder, async () => {
    isCopy = true;
    if (!folder.isSession) warnings.push(...(await restoreEdits(folder)));
  });
  const { format, onStale, rehearsal } = folder.manifest();
  if (format < RECORD_FORMAT)
    await writeJson(folder.file("manifest"), { ...folder.manifest(), format: RECORD_FORMAT, raisedAt: Date.now() });
  if (events.length === 0 || rehearsal) return;
  const before = changes.read().position;
  if (!folder.isSession) warnings.push(...(await folder.worktrees().recreateChanged()));
  await changes.catchUp({ isCopy, onlyOpen: folder.isSession });
  await changes.noteResume();
  if (folder.isSession) return;
  if (folder.manifest().raisedAt !== undefined && hasUncheckedResults(folder)) warnings.push(UNCHECKED);
  const external = changes
    .read()
    .since(before)
    .filter(({ by }) => by.length === 0);
  const resolved = await resolveOutdatedCalls(folder, events, changedPaths(external.flatMap(({ files }) => files)));
  await RunWriter.once(folder, async (writer) => {
    await writer.listStale(resolved.stale, RunProgress.of(events));
    for (const text of [...warnings, ...resolved.warnings]) await writer.warn(text);
  });
  if (onStale) await writeJson(folder.file("manifest"), { ...folder.manifest(), onStale: undefined });
}

/**
 * The results that are stale now that the script has returned. The check is skipped for a run that has only read files
 * and was never stale.
 */
export async function checkAtEnd(run: RunContext): Promise<StaleCall[]> {
  const { folder, writer } = run;
  const events = folder.events().entries;
  if (folder.changes.read().workspaces.size === 0 && !events.some(({ type }) => type === "stale")) return [];
  await folder.changes.catchUp();
  const outdated = await findExternalEdits(run, { events, firstPass: writer.pass, isAtEnd: true });
  const dropped = findDroppedMerges(folder, events, writer.pass);
  if (dropped.length > 0) await writer.warn(DROPPED_MERGE);
  return [...listed(outdated.filter(({ call }) => call.outcome?.kind === "completed")), ...dropped];
}
