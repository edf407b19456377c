// `stepflow diff` and `stepflow undo`.

import { existsSync } from "node:fs";
import { patchOf } from "../project/changes/patch.js";
import { applyPlan, planChanges, reversed, type Source } from "../project/changes/reapply.js";
import { EITHER, findRun } from "../project/records/catalog.js";
import { changesBy, type Selection } from "../project/records/changes.js";
import { readProgress, readReport } from "../project/records/report.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { RunWriter } from "../project/records/run-writer.js";
import { waitUntil } from "../project/system/wait.js";
import { UsageError } from "../protocol/errors.js";
import { isAtWork } from "../protocol/runs/status.js";
import { headline, plural, someOf } from "../protocol/text.js";
import { ANY_FILE, CHECKOUT, callOf, changedPaths, combine, type StaleCall } from "../protocol/work/changes.js";
import { findTask, readDetails } from "./inspect.js";
import { inform, undoneTurns } from "./sessions/actions.js";
import { readTurnReport, readTurns } from "./sessions/turn-report.js";

export interface ChangeTarget {
  run: string;
  /** Which turn of a session, counted from 1. Default: the latest. */
  turn?: number;
}

interface Scope {
  /** The run, or the session and the runs of its turn. */
  folders: [RunFolder, ...RunFolder[]];
  turn?: string;
  isActive: boolean;
  /** The run or turn began in record format 1, which did not record file changes. */
  hasUnrecordedStart: boolean;
}

const WORKER_EXIT_TIMEOUT_MS = 10_000;
const UNRECORDED = "It began in a version of stepflow that kept no record of changes";

function scopeOf(cwd: string, { run, turn: number }: ChangeTarget): Scope {
  const folder = findRun(cwd, run, EITHER);
  const { runId } = folder;
  const { format, raisedAt } = folder.manifest();
  if (format === 1) throw new UsageError(`${UNRECORDED}. Use \`git diff\`.`);
  if (!folder.isSession) {
    if (number !== undefined) throw new UsageError(`--turn is for a session, and ${runId} is a run.`);
    return {
      folders: [folder],
      isActive: isAtWork(readReport(folder).status),
      hasUnrecordedStart: raisedAt !== undefined,
    };
  }
  const turns = readTurns(folder);
  const turn = turns[(number ?? turns.length) - 1];
  if (!turn) throw new UsageError(`${runId} has ${plural(turns.length, "turn")}. --turn counts them from 1.`);
  const { runs, status } = readTurnReport(folder, turn);
  return {
    folders: [folder, ...runs.map((id) => folder.runBeside(id))],
    turn: turn.id,
    isActive: isAtWork(status),
    hasUnrecordedStart:
      raisedAt !== undefined &&
      folder.events().entries.some((event) => event.type === "request" && event.key === turn.id && event.at < raisedAt),
  };
}

function sourceOf({ folders }: Scope, workspace: string): Source {
  const [{ changes }] = folders;
  const root = changes.rootOf(workspace);
  // A removed worktree shared its repository with the checkout, so use the checkout instead.
  return {
    root: existsSync(root) ? root : changes.rootOf(CHECKOUT),
    stores: folders.map((one) => one.changes.contents),
  };
}

export interface Diff {
  patch: Buffer;
  /** What the patch lacks, or where else to look. */
  notes: string[];
}

/** The patch of the changes to the checkout, or with `task`, of that task's changes in its workspace. */
export async function readDiff(cwd: string, target: ChangeTarget, task?: string): Promise<Diff> {
  const scope = scopeOf(cwd, target);
  const [folder] = scope.folders;
  const selection: Selection = { turn: scope.turn };
  if (task !== undefined) {
    selection.task = findTask(folder, task).id;
    const wrote = Object.entries(folder.changes.read().wrote.get(callOf(selection.task)) ?? {});
    selection.workspace = wrote.sort(([, a], [, b]) => b - a)[0]?.[0];
    if (target.turn === undefined) selection.turn = undefined;
  }
  const changes = changesBy(scope.folders, selection);
  const { patch, omitted } = await patchOf(sourceOf(scope, selection.workspace ?? CHECKOUT), changes);
  const branches = task === undefined && !folder.isSession ? readReport(folder).branches : [];
  const notes = [
    scope.hasUnrecordedStart
      ? `${UNRECORDED}, so this is only what it has changed since. Use \`git diff\`.`
      : changes.length === 0 && `It has changed no file${task === undefined ? " in the checkout" : ""}.`,
    omitted.length > 0 && `Left out, since their contents are too large to keep or gone from git: ${someOf(omitted)}`,
    changes.some(({ path }) => path === ANY_FILE) &&
      "Its commands' changes are left out: there were too many files to compare.",
    branches.length > 0 && "Its work in worktrees is on its branches. Each task's own diff has what that one did.",
  ];
  return { patch, notes: notes.filter((note) => note !== false) };
}

/** What `undo --json` prints. With any `conflicts`, no file was changed. */
export interface UndoResult {
  undone: string[];
  conflicts: string[];
}

/** Marks the results whose changes are being undone as stale, so that `resume` does not assume those changes exist. */
async function markUndone(folder: RunFolder): Promise<void> {
  const progress = readProgress(folder);
  const undone = [...progress.tasks.values()].flatMap(({ id, label, parent }): StaleCall[] => {
    const files = parent ? [] : changedPaths(changesBy([folder], { task: id }));
    return files.length > 0 && !progress.stale.some(({ task }) => task === id) ? [{ task: id, label, files }] : [];
  });
  await RunWriter.once(folder, (writer) => writer.listStale([...progress.stale, ...undone], progress));
}

async function undoLocked(scope: Scope, locked: RunFolder[]): Promise<UndoResult> {
  for (const folder of locked) await folder.changes.catchUp({ onlyOpen: true });
  const changes = changesBy(scope.folders, { turn: scope.turn });
  if (changes.some(({ path }) => path === ANY_FILE))
    throw new UsageError(
      "Its commands' changes are not on record, since there were too many files to compare. Nothing was undone.",
    );
  const source = sourceOf(scope, CHECKOUT);
  const plan = await planChanges(source, reversed(changes));
  if (plan.notKept.length > 0)
    throw new UsageError(
      `What ${someOf(plan.notKept)} held before was too large to keep, is gone from git, or has a key of the run that this shell lacks. Nothing was undone.`,
    );
  const older = [...combine(changes)].flatMap(([path, [first]]) =>
    first?.isOlder && plan.writes.get(path) === null ? path : [],
  );
  if (older.length > 0)
    throw new UsageError(
      `Nothing was undone, because that would delete ${someOf(older)}. The run did not create such a file: it was ignored by git, or somewhere else. Move it out of the way, and try again.`,
    );
  if (plan.overlaps.length > 0) return { undone: [], conflicts: plan.overlaps.sort() };
  for (const folder of locked) if (!folder.isSession && plan.writes.size > 0) await markUndone(folder);
  await applyPlan(source.root, plan);
  return { undone: [...plan.writes.keys()].sort(), conflicts: [] };
}

/** Has a session's main agent told, once, that the turn's changes are gone. */
async function reportUndo({ folders, turn: id }: Scope): Promise<void> {
  const [session] = folders;
  const turn = id === undefined ? undefined : readTurns(session).find((one) => one.id === id);
  if (!turn || undoneTurns(session).has(turn.id)) return;
  const files = changedPaths(changesBy(folders, { turn: id }));
  if (files.length > 0)
    await inform(session, { kind: "undo", turn: turn.id, title: headline(turn.message.text, 80), files });
}

/** Reverts all of the changes to the checkout, or none of them. It is safe to repeat. */
export async function undoChanges(cwd: string, target: ChangeTarget): Promise<UndoResult> {
  const scope = scopeOf(cwd, target);
  const [{ runId }] = scope.folders;
  if (scope.hasUnrecordedStart) throw new UsageError(`${UNRECORDED}, so nothing was undone. Use \`git diff\`.`);
  if (scope.isActive || scope.folders.some((one) => readDetails(cwd, one.runId).runningCommands > 0))
    throw new UsageError(`${runId} is still at work. Let it end, or stop it: stepflow stop ${runId}`);
  const locked: RunFolder[] = [];
  try {
    for (const folder of scope.folders) {
      // An idle session's worker may stay alive for its chat. A run's worker is about to exit, so wait for its lock,
      // which also keeps `resume` out.
      const isLocked = folder.isSession
        ? folder.lock.tryAcquire("command")
        : await waitUntil(() => folder.lock.tryAcquire("command"), WORKER_EXIT_TIMEOUT_MS);
      if (isLocked) locked.push(folder);
      else if (!folder.isSession)
        throw new UsageError(
          `${folder.runId} still has a worker. Try again, or stop it: stepflow stop ${folder.runId}`,
        );
    }
    const result = await undoLocked(scope, locked);
    if (result.conflicts.length === 0) await reportUndo(scope);
    return result;
  } finally {
    for (const { lock } of locked) lock.release();
  }
}
