import { lstatSync, readdirSync, type Stats } from "node:fs";
import { basename, join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { isInside } from "../paths.js";
import { unlessMissing } from "../system/files.js";
import type { Git } from "../workspace/git.js";
import { CACHES } from "./dependencies.js";

/**
 * The files that stepflow put into a worktree. They are recognized by their timestamps, since there may be too many to
 * list.
 */
export interface ProvidedFiles {
  /** When each run of the worktree's setup command began and ended. */
  setupTimes?: [from: number, to: number][];
  /** The worktree's node_modules folders, and when they were complete. */
  dependencies?: { paths: string[]; at: number };
}

async function ignoredPaths(git: Git, root: string, folder: string): Promise<string[]> {
  const status = ["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames"];
  const lines = await git.in(join(root, folder)).list(...status);
  return lines.flatMap((line) => (line.startsWith("!! ") ? join(folder, line.slice(3).replace(/\/$/, "")) : []));
}

/** A file that a task made in the worktree and that no commit holds, if there is one. */
export async function findIgnoredWork(
  git: Git,
  root: string,
  { setupTimes = [], dependencies }: ProvidedFiles,
): Promise<string | undefined> {
  const isProvided = (path: string, { ctimeMs, mtimeMs }: Stats): boolean =>
    setupTimes.some(([from, to]) => from <= ctimeMs && ctimeMs <= to) ||
    // A new hard link changes a file's ctime, so only its mtime says whether it was written.
    (dependencies?.paths.some((folder) => isInside(folder, path)) === true && mtimeMs <= dependencies.at);
  const isCache = (path: string): boolean =>
    path.endsWith(join("node_modules", basename(path))) && CACHES.test(basename(path));

  const listed = await git.try("submodule", "foreach", "--quiet", "--recursive", 'printf "%s\\0" "$displaypath"');
  const pending = [...(dependencies?.paths ?? [])];
  for (const folder of ["", ...(listed ?? "").split("\0").filter(Boolean)])
    for (const path of await ignoredPaths(git, root, folder)) pending.push(path);
  const seen = new Set<string>();
  for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
    const absolute = join(root, path);
    const stats = seen.has(path) || isCache(path) ? undefined : unlessMissing(() => lstatSync(absolute));
    seen.add(path);
    if (stats?.isDirectory()) {
      for (const name of readdirSync(absolute)) pending.push(join(path, name));
      await yieldToOthers();
    } else if (stats && !isProvided(path, stats)) {
      return path;
    }
  }
  return undefined;
}
