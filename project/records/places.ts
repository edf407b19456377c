import { join } from "node:path";
import { isRecord, mapStrings, tryParseJson } from "../../protocol/json.js";
import { escapeRegExp } from "../../protocol/text.js";
import { readJson, writeJson } from "../system/files.js";
import { lastingFolderId } from "../system/folders.js";
import type { RunFolder } from "./run-folder.js";

/** A location of the project, and of the run's worktrees, at which the run has been active. */
interface Place {
  root: string;
  worktrees: string;
  /** Identifies the root folder itself. It survives a rename, and differs in a copy or a clone. */
  folderId?: string;
}

function currentPlace(folder: RunFolder): Place {
  const root = folder.projectRoot;
  return { root, worktrees: folder.worktrees().folder, folderId: lastingFolderId(root) };
}

/** Record format 1 has no list of places, but its results hold the paths of logs and worktrees. */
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

/**
 * Adds the current place to the records. `onCopied` is called first if the project has been copied or cloned since the
 * run was last active.
 */
export async function recordPlace(folder: RunFolder, onCopied: () => Promise<void>): Promise<void> {
  const [places, now] = [placesOf(folder), currentPlace(folder)];
  const last = places.at(-1);
  if (JSON.stringify(last) === JSON.stringify(now)) return;
  if (last && last.folderId !== now.folderId) await onCopied();
  await writeJson(folder.file("places"), [...places, now]);
}

export type Relocate = (text: string) => string;

/**
 * Returns a function that rewrites paths in a text from the run's earlier places to its current one, or `undefined` if
 * the project has not moved. Results in the journal keep their old paths, since those are part of later calls' ids.
 * With `ownOnly`, it rewrites only the paths of the run's records and worktrees, which cannot appear in a text by
 * chance.
 */
export function relocator(folder: RunFolder, { ownOnly = false } = {}): Relocate | undefined {
  const now = currentPlace(folder);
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

/** Applies `relocate` to each string in the value. */
export function relocated<T>(value: T, relocate: Relocate | undefined): T {
  return relocate ? mapStrings(value, relocate) : value;
}
