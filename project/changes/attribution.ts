// Decides which commands can have made a change, from when each ran and when the file changed.
import { lstatSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ANY_FILE, CHECKOUT, type ChangeSet, type Command, type FileChange } from "../../protocol/work/changes.js";
import type { JobFolder } from "../jobs.js";
import { unlessMissing } from "../system/files.js";
import type { WorkspaceState } from "./history.js";

/** A killed command takes a while to exit, and a lost command may have kept working after its last output. */
const GRACE_MS = 2000;

export interface Span {
  command: Command;
  /** A file that was created before this time was not created by the command. */
  since: number;
  /** A file that changed after this time was not changed by the command. */
  until: number;
  isOver: boolean;
  /** The command exited by itself, and was neither killed nor lost. */
  hasExited?: true;
}

function modifiedAt(path: string): number {
  return unlessMissing(() => lstatSync(path).mtimeMs) ?? 0;
}

export function spanOfJob(command: Command, job: JobFolder): Span {
  const { kind } = job.state();
  const isOver = kind !== "new" && kind !== "running";
  const span = { command, isOver, since: modifiedAt(job.commandPath) };
  if (kind === "exited") return { ...span, hasExited: true, until: modifiedAt(job.exitPath) };
  if (kind === "new" || command.isBackground) return { ...span, until: 0 };
  if (kind === "running") return { ...span, until: Infinity };
  return { ...span, until: modifiedAt(kind === "lost" ? job.outputPath : job.killedPath) + GRACE_MS };
}

export function spanOfCall(command: Command, isOver: boolean): Span {
  return { command, isOver, since: command.at - GRACE_MS, until: Infinity };
}

/** For a call that died with its worker. The last write to its task's transcript shows when it was last active. */
export function spanOfAbandoned(command: Command, transcriptPath: string): Span {
  return { ...spanOfCall(command, true), until: (modifiedAt(transcriptPath) || Infinity) + GRACE_MS };
}

/** For a deleted file, this is the last change to its folder, which may be later than the deletion. */
function changedAt(path: string, isCopy = false): number {
  const stats = unlessMissing(() => lstatSync(path));
  if (!stats) return changedAt(dirname(path), isCopy);
  // `mv` and `cp -p` keep the old mtime, so ctime is used. But in a copy of the project, every file has a new ctime.
  return isCopy ? Math.min(stats.mtimeMs, stats.ctimeMs) : stats.ctimeMs;
}

interface AttributionContext {
  root: string;
  state: WorkspaceState;
  spans: Span[];
  /** When the user's own commands ran. What changed then is the user's, whatever else was running. */
  userSpans: Pick<Span, "since" | "until">[];
  pausedAt?: number;
  /** The project has been copied since the last version. */
  isCopy?: boolean;
  /** Whether this process is waiting on the command, and so notices its end at once. */
  isWatched(command: Command): boolean;
}

function candidateSpans({ path, after, isTracked }: FileChange, context: AttributionContext): Span[] {
  const { root, state, spans, pausedAt = Infinity, isCopy } = context;
  const at = path === ANY_FILE || spans.length === 0 ? 1 : changedAt(join(root, path), isCopy);
  if (context.userSpans.some(({ since, until }) => since <= at && at <= until)) return [];
  // A job that keeps running during a pause is not the author of the user's edits to the project's files in that time.
  const isDuringPause = at > pausedAt && (isTracked || state.edited.has(path));
  return spans.filter(({ command, until, hasExited }) => {
    const isWithin = at <= until || (after === null && until > 0 && context.isWatched(command));
    return isWithin && (!isDuringPause || !command.hasJob || (hasExited && command.workspace !== CHECKOUT));
  });
}

/**
 * Groups the changes by their authors. `found` lists files that existed before, and appear only because git no longer
 * ignores them.
 */
export function attribute(
  changes: FileChange[],
  context: AttributionContext,
): { sets: Pick<ChangeSet, "by" | "files">[]; found: FileChange[] } {
  const sets = new Map<string, Pick<ChangeSet, "by" | "files">>();
  const found: FileChange[] = [];
  const removed = new Set(changes.flatMap(({ before, after }) => (after === null ? before : [])));
  const hasNewRules = changes.some(({ path }) => basename(path) === ".gitignore");
  for (const change of changes) {
    const spans = candidateSpans(change, context);
    const isNew = spans.length > 0 && change.before === null && change.path !== ANY_FILE && !removed.has(change.after);
    const stats = isNew ? unlessMissing(() => lstatSync(join(context.root, change.path))) : undefined;
    const since = Math.min(...spans.map((span) => span.since));
    if (stats && hasNewRules && stats.ctimeMs < since) {
      found.push(change);
      continue;
    }
    const by = spans.map(({ command: { task, turn } }) => ({ task, turn }));
    const set = sets.get(JSON.stringify(by)) ?? { by, files: [] };
    sets.set(JSON.stringify(by), set);
    // Some file systems do not record a file's creation time.
    set.files.push(stats && (stats.birthtimeMs || stats.ctimeMs) < since ? { ...change, isOlder: true } : change);
  }
  return { sets: [...sets.values()], found };
}
