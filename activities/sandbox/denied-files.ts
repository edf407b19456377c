// Enforces the deny rules for files on a command.
import { lstatSync, statSync } from "node:fs";
import { chmod, mkdir, truncate, utimes, writeFile } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isInside } from "../../project/paths.js";
import { isFolder, unlessMissing } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { Git } from "../../project/workspace/git.js";
import type { Access, FileLimits } from "../permissions/file-limits.js";
import type { Mount } from "./mounts.js";

/** With these, git takes a file for unchanged if it has its old size and modification time. */
const GIT_SETTINGS = { "core.checkStat": "minimal", "core.trustCtime": "false" };

export async function deniedPaths(limits: FileLimits, access: Access, roots: string[]): Promise<string[]> {
  const found = await Promise.all(roots.map((root) => limits.rules.deny[access].existingPaths(root)));
  return [...new Set(found.flat())];
}

/** An unreadable file with the size, time and executable bit of `path`, and no content. */
async function writePlaceholder(path: string, placeholder: string): Promise<void> {
  const stats = unlessMissing(() => lstatSync(path));
  if (!stats) return;
  await mkdir(dirname(placeholder), { recursive: true });
  await writeFile(placeholder, "");
  await truncate(placeholder, stats.size);
  await utimes(placeholder, stats.atime, stats.mtime);
  await chmod(placeholder, stats.mode & 0o100);
}

/** Git reads a file that is no older than the index, as in a new worktree. So the index is refreshed a second later. */
async function refreshIndex(git: Git, tracked: string[]): Promise<void> {
  const secondOf = (path: string): number => Math.floor((unlessMissing(() => statSync(path).mtimeMs) ?? 0) / 1000);
  const newest = Math.max(...tracked.map(secondOf));
  if (newest !== secondOf(await git.pathOf("index"))) return;
  await sleep(Math.max(0, (newest + 1) * 1000 + 20 - Date.now()));
  await git.try("update-index", "-q", "--refresh", "--force-write-index");
}

async function trackedFiles(root: string, paths: string[]): Promise<string[]> {
  const inside = paths.filter((path) => isInside(root, path));
  if (inside.length === 0) return [];
  const git = new Git(root, { GIT_LITERAL_PATHSPECS: "1" });
  const tracked = (await git.list("ls-files", "-z", "--", ...inside).catch(() => [])).map((path) => join(root, path));
  if (tracked.length > 0) await refreshIndex(git, tracked);
  return tracked;
}

/**
 * Replaces what may not be read with placeholders in `folder`. Tracked files must not seem changed or deleted, or
 * `git add -A` would fail or commit that, so git is given settings under which their placeholders pass for them.
 */
export async function hideFiles(
  paths: string[],
  roots: string[],
  folder: string,
): Promise<{ mounts: Mount[]; gitSettings: Record<string, string> }> {
  const reals = paths.map((path) => realPath(sep, path));
  const tracked = (await Promise.all(roots.map((root) => trackedFiles(root, reals)))).flat();
  const topmost = reals.filter((path) => !reals.some((other) => other !== path && isInside(other, path)));
  for (const path of topmost.filter(isFolder)) await mkdir(join(folder, path), { recursive: true });
  for (const path of new Set([...topmost, ...tracked]))
    if (!isFolder(path)) await writePlaceholder(path, join(folder, path));
  return {
    mounts: topmost.map((path) => ({ path, kind: "replaced", source: join(folder, path), isFinal: true })),
    gitSettings: tracked.length > 0 ? GIT_SETTINGS : {},
  };
}
