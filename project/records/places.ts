import { join } from "node:path";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { escapeRegExp } from "../../protocol/text.js";
import { readJson, writeJson } from "../system/files.js";
import { lastingFolderId } from "../system/folders.js";
import type { RunFolder } from "./run-folder.js";

/** Where a run has worked. */
interface Place {
  root: string;
  worktrees: string;
  /** Names the root's folder itself: a renamed one keeps it, and a copy or a clone has another. */
  folderId?: string;
}

function presentPlace(folder: RunFolder): Place {
  const root = folder.projectRoot;
  return { root, worktrees: folder.worktrees().folder, folderId: lastingFolderId(root) };
}

/** Format 1 has no list of places, but its results hold the paths of logs and worktrees. */
function placesInJournal(folder: RunFolder): Place[] {
  const ownFolder = new RegExp(`^(.*)/\\.stepcode/workflows/(?:runs|worktrees)/${folder.runId}/`, "s");
  const roots = folder.journal().flatMap((entry) => {
    const value = (entry.kind === "job" || entry.kind === "worktree") && tryParseJson(entry.outcome.json ?? "");
    const path = isRecord(value) ? (value["logPath"] ?? value["path"]) : undefined;
    return (typeof path === "string" && ownFolder.exec(path)?.[1]) || [];
  });
  return [...new Set(roots)].map((root) => ({
    root,
    worktrees: join(root, ".stepcode/workflows/worktrees", folder.runId),
  }));
}

function placesOf(folder: RunFolder): Place[] {
  return readJson<Place[]>(folder.file("places")) ?? placesInJournal(folder);
}

/** Adds the present place to the records. `onCopied` is called first if the run last worked in another folder's files. */
export async function notePlace(folder: RunFolder, onCopied: () => Promise<void>): Promise<void> {
  const [places, now] = [placesOf(folder), presentPlace(folder)];
  const last = places.at(-1);
  if (JSON.stringify(last) === JSON.stringify(now)) return;
  if (last && last.folderId !== now.folderId) await onCopied();
  await writeJson(folder.file("places"), [...places, now]);
}

export type Relocate = (text: string) => string;

/**
 * Gives a function that leads the paths in a text from where the run was to where it is, or none if it has not moved. Results in the journal keep
 * their old paths, since those are in the ids of later calls. With `ownOnly`, it changes only the paths of the run's
 * records and worktrees, which no other text can hold by chance.
 */
export function relocator(folder: RunFolder, { ownOnly = false } = {}): Relocate | undefined {
  const now = presentPlace(folder);
  const records = folder.path.slice(now.root.length);
  const moves = new Map(
    [...placesOf(folder), now].flatMap(({ root, worktrees }): [string, string][] => [
      [worktrees, now.worktrees],
      ownOnly ? [root + records, folder.path] : [root, now.root],
    ]),
  );
  if ([...moves].every(([from, to]) => from === to)) return undefined;
  const longestFirst = [...moves.keys()].sort((a, b) => b.length - a.length).map(escapeRegExp);
  const paths = new RegExp(`(?<![\\w.~-])(?:${longestFirst.join("|")})(?![\\w-]|\\.\\w)`, "g");
  return (text) => text.replace(paths, (path) => moves.get(path) ?? path);
}

/** The value with each of its texts relocated. */
export function relocated<T>(value: T, relocate: Relocate | undefined): T {
  if (!relocate) return value;
  return JSON.parse(JSON.stringify(value), (_key, part: unknown) =>
    typeof part === "string" ? relocate(part) : part,
  ) as T;
}
