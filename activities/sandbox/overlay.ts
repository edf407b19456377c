// A command whose limits no set of mounts can express, such as "only files that git ignores", runs on an overlay. When it
// has ended, the changes that it may make are applied to the real files, and the rest are dropped.

import { execFile } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from "node:fs";
import { cp, link, mkdir, rename, rm, rmdir } from "node:fs/promises";
import { basename, dirname, join, relative, sep } from "node:path";
import { promisify } from "node:util";
import { isInside } from "../../project/paths.js";
import { bubblewrapCommand } from "../../project/system/bubblewrap.js";
import { unlessMissing } from "../../project/system/files.js";
import { realPath } from "../../project/system/real-path.js";
import { Git } from "../../project/workspace/git.js";
import type { FileLimits } from "../permissions/file-limits.js";

/** What `git fetch` writes. It changes neither the user's files nor their branches. */
const FETCHED =
  /^((worktrees|modules)\/.+\/)?(objects\/|lfs\/|(logs\/)?refs\/(remotes|tags)(\/|$)|FETCH_HEAD$|shallow$)/;

export interface Layer {
  root: string;
  upper: string;
  work: string;
}

export interface Change {
  kind: "file" | "folder" | "delete";
  path: string;
  /** Its copy in the overlay. */
  source: string;
}

function statOf(path: string): Stats | undefined {
  return unlessMissing(() => lstatSync(path));
}

/** Deletions of `path` and all that is in it, innermost first. */
function deletionsOf(path: string): Change[] {
  const stats = statOf(path);
  const inner = stats?.isDirectory() ? readdirSync(path).flatMap((name) => deletionsOf(join(path, name))) : [];
  return stats ? [...inner, { kind: "delete", path, source: "" }] : [];
}

/** `shared` is given the folders that both the overlay and the real files have. */
function changesIn(upper: string, real: string, shared: string[]): Change[] {
  return readdirSync(upper, { withFileTypes: true }).flatMap((entry): Change[] => {
    const [source, path] = [join(upper, entry.name), join(real, entry.name)];
    const old = statOf(path);
    // Overlayfs marks a deletion with a character device.
    if (entry.isCharacterDevice()) return deletionsOf(path);
    if (entry.isFile() || entry.isSymbolicLink())
      return [...(old?.isDirectory() ? deletionsOf(path) : []), { kind: "file", path, source }];
    if (!entry.isDirectory()) return [];
    if (old?.isDirectory()) shared.push(path);
    const made: Change[] = old?.isDirectory() ? [] : [...deletionsOf(path), { kind: "folder", path, source }];
    return [...made, ...changesIn(source, path, shared)];
  });
}

/** A folder that was removed and made again hides its old entries by an attribute that Node cannot read. So look. */
async function hiddenEntries(bwrap: string, { root, upper }: Layer, folders: string[]): Promise<string[]> {
  const before = folders.flatMap((folder) =>
    (unlessMissing(() => readdirSync(folder)) ?? []).map((name) => join(folder, name)),
  );
  const candidates = before.filter((path) => !statOf(join(upper, relative(root, path))));
  if (candidates.length === 0) return [];
  const mounts = ["--ro-bind", sep, sep, "--overlay-src", root, "--overlay-src", upper, "--ro-overlay", root];
  const missing = `while IFS= read -r -d '' path; do [ -e "$path" ] || [ -L "$path" ] || printf '%s\\0' "$path"; done`;
  const [command, ...args] = bubblewrapCommand(bwrap, [...mounts, "bash", "-c", missing]);
  const listing = promisify(execFile)(command, args, { cwd: sep, maxBuffer: Infinity });
  listing.child.stdin?.on("error", () => undefined).end(`${candidates.join("\0")}\0`);
  return (await listing).stdout.split("\0").filter(Boolean);
}

/** Tools such as pytest make their cache ignore itself. */
function ignoresItself({ kind, source }: Change): boolean {
  const file = join(source, ".gitignore");
  return kind === "folder" && statOf(file)?.isFile() === true && /^\*$/m.test(readFileSync(file, "utf8"));
}

/** The paths among the changes that git ignores and does not track. */
async function ignoredAmong(root: string, changes: Change[]): Promise<Set<string>> {
  const git = new Git(root);
  const nameOf = ({ kind, path }: Change): string => `./${relative(root, path)}${kind === "folder" ? "/" : ""}`;
  // check-ignore fails if it finds none.
  const listed = await git
    .pipe(changes.map(nameOf).join("\0"), "check-ignore", "--no-index", "-z", "--stdin")
    .catch(() => "");
  const names = new Set(listed.split("\0"));
  const caches = changes.filter(ignoresItself);
  const ignored = changes.filter(
    (change) => names.has(nameOf(change)) || caches.some(({ path }) => isInside(path, change.path)),
  );
  const tracked = ignored.length > 0 ? await git.list("ls-files", "-z", "--recurse-submodules").catch(() => []) : [];
  const isTracked = new Set(tracked.map((path) => join(root, path)));
  return new Set(ignored.flatMap(({ path }) => (isTracked.has(path) ? [] : path)));
}

/** Opening a file for writing copies it into the overlay, even if nothing is written. */
function isSame({ kind, path, source }: Change): boolean {
  const [old, now] = [statOf(path), kind === "file" ? statOf(source) : undefined];
  if (!old || !now || old.mode !== now.mode || old.size !== now.size) return false;
  return now.isFile() ? readFileSync(path).equals(readFileSync(source)) : readlinkSync(path) === readlinkSync(source);
}

/** Whether someone else has changed the real file since the command took its copy, or since `launchedAt` if it deleted it. */
function isOutdated({ kind, path, source }: Change, launchedAt: number): boolean {
  const now = statOf(path);
  const copiedAt = (kind === "file" && statOf(source)?.birthtimeMs) || launchedAt;
  return now !== undefined && !now.isDirectory() && now.ctimeMs > copiedAt;
}

interface Judge {
  bwrap: string;
  limits: FileLimits;
  gitDir: string | undefined;
  launchedAt: number;
}

/** Sorts a layer's changes into those to apply, those that are refused, and those that would overwrite newer work. */
export async function judgeLayer(
  layer: Layer,
  { bwrap, limits, gitDir, launchedAt }: Judge,
): Promise<{ permitted: Change[]; refused: string[]; outdated: string[] }> {
  const shared: string[] = [];
  const found = changesIn(layer.upper, layer.root, shared);
  const changes = [...(await hiddenEntries(bwrap, layer, shared)).flatMap(deletionsOf), ...found];
  const isGits = ({ path }: Change): boolean => gitDir !== undefined && isInside(gitDir, path);
  const files = changes.filter((change) => !isGits(change));
  const ignored = files.length > 0 ? await ignoredAmong(layer.root, files) : new Set();
  const isPermitted = (change: Change): boolean => {
    if (isGits(change)) return change.kind !== "delete" && FETCHED.test(relative(gitDir ?? "", change.path));
    const real = join(realPath(sep, dirname(change.path)), basename(change.path));
    return (
      real === change.path && !limits.runDenial(real) && !limits.taskDenial(real, { isIgnored: ignored.has(real) })
    );
  };
  const permitted = new Set(changes.filter(isPermitted));
  const isEmptyFolder = ({ kind, source }: Change): boolean => kind === "folder" && readdirSync(source).length === 0;
  const refused = changes.filter(
    (change) =>
      !permitted.has(change) &&
      (change.kind !== "folder" || (isEmptyFolder(change) && !isGits(change))) &&
      !isSame(change),
  );
  const outdated = files.filter(
    (change) => permitted.has(change) && !ignored.has(change.path) && isOutdated(change, launchedAt),
  );
  for (const change of outdated) permitted.delete(change);
  return {
    permitted: [...permitted],
    outdated: outdated.flatMap((change) => (isSame(change) ? [] : change.path)),
    refused: [...new Set(refused.map((change) => (isGits(change) && gitDir) || change.path))],
  };
}

/** Safe to repeat. Files are linked where possible, so a process that outlives its command keeps the files that it has open. */
export async function applyChanges(changes: Change[]): Promise<void> {
  for (const { kind, path, source } of changes) {
    if (kind === "delete") {
      // A folder stays if something in it may not be deleted.
      await (statOf(path)?.isDirectory() ? rmdir(path).catch(() => undefined) : rm(path, { force: true }));
    } else if (kind === "folder") {
      await mkdir(path, { recursive: true });
    } else if (statOf(source) && !statOf(path)?.isDirectory()) {
      const draft = join(dirname(path), `.${process.pid}.${basename(source).slice(0, 100)}.draft`);
      await mkdir(dirname(path), { recursive: true });
      await link(source, draft).catch(() => cp(source, draft, { verbatimSymlinks: true, preserveTimestamps: true }));
      await rename(draft, path);
      // Renaming a file onto another link to it leaves both.
      if (existsSync(draft)) await rm(draft);
    }
  }
}
