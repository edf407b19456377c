// The mounts that hold a task to its worktree, `readOnly`, `writable` and its role.
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { isInside } from "../../project/paths.js";
import { isFolder } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { Git, type GitFolders } from "../../project/workspace/git.js";
import type { FileLimits } from "../permissions/file-limits.js";
import type { Mount } from "./mounts.js";

const MAX_IGNORED_FOLDERS = 200;

function as(kind: "open" | "closed", paths: (string | undefined)[]): Mount[] {
  return paths.flatMap((path) => (path === undefined ? [] : { path, kind }));
}

export function worktreeMounts(limits: FileLimits, git: GitFolders | undefined): Mount[] {
  if (!limits.isInWorktree) return [];
  // A `setup` may have linked the checkout's node_modules, where test runners keep their caches.
  const linked = realPath(limits.roots[0], "node_modules");
  return [
    ...as("closed", [limits.projectRoot, limits.worktrees]),
    ...as("open", [
      ...limits.roots,
      git?.common,
      basename(linked) === "node_modules" && !limits.worktreeAt(linked) ? linked : undefined,
    ]),
    ...as("closed", git ? [join(git.checkout, "HEAD"), join(git.checkout, "index")] : []),
  ];
}

/** The folders that need an overlay, because mounts cannot say which new files may be made in them. */
export function overlaidFolders({ roots, readOnly, writable }: FileLimits, git: GitFolders | undefined): string[] {
  if (!writable) return roots.filter((root) => readOnly.some((path) => isInside(root, path) && !existsSync(path)));
  return [...roots, ...(git && writable.length === 0 ? [git.common] : [])];
}

async function ignoredFolders(root: string): Promise<string[]> {
  const listed = await new Git(root)
    .list("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    .catch(() => []);
  return listed
    .filter((name) => name.endsWith("/"))
    .slice(0, MAX_IGNORED_FOLDERS)
    .map((name) => join(root, name.slice(0, -1)));
}

/** `overlays` is empty if none is needed or none can be mounted. Then only the ignored folders that exist are opened. */
export async function taskMounts(limits: FileLimits, git: GitFolders | undefined, overlays: Mount[]): Promise<Mount[]> {
  const { roots, readOnly, writable } = limits;
  const hasOverlay = overlays.length > 0;
  const inRoots = (writable ?? []).filter((path) => roots.some((root) => isInside(root, path)));
  // Only a folder is mounted directly: editors replace a file by renaming another onto it, which a mount would refuse.
  const needsOverlay = (path: string): boolean =>
    !isFolder(path) || readOnly.some((closed) => isInside(path, closed) && !existsSync(closed));
  const viaOverlay = hasOverlay ? inRoots.filter(needsOverlay) : [];
  const ignored = writable && !hasOverlay ? (await Promise.all(roots.map(ignoredFolders))).flat() : [];
  const open = [...inRoots, ...ignored].filter(
    (path) => !viaOverlay.includes(path) && !limits.taskDenial(path, { isIgnored: true }),
  );
  const closed = readOnly.filter((path) => !viaOverlay.some((inner) => isInside(path, inner)));
  const mayCommit = writable?.length !== 0;
  return [
    ...(writable ? as("closed", [limits.worktrees, ...roots, mayCommit ? undefined : git?.common]) : []),
    ...overlays,
    ...as("open", [...open, mayCommit && (writable || hasOverlay) && !limits.isInWorktree ? git?.common : undefined]),
    ...as("closed", closed),
  ];
}
