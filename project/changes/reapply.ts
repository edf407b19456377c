// Reapplies or reverts recorded changes, in files that may have changed since.
import { lstatSync, readdirSync } from "node:fs";
import { chmod, mkdir, rm, rmdir, stat, symlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { combine, type FileChange, type FileVersion } from "../../protocol/work/changes.js";
import { projectRoot } from "../paths.js";
import { replaceFile, unlessMissing } from "../system/files.js";
import { Git } from "../workspace/git.js";
import { mergeFile } from "../workspace/merge-file.js";
import {
  type Content,
  type Contents,
  idOf,
  MAX_KEPT_BYTES,
  MODES,
  modeOf,
  readContent,
  statFile,
  statWithin,
  versionBySize,
  versionOf,
} from "./contents.js";

/** A workspace, and where the contents of its files' versions are kept. */
export interface Source {
  root: string;
  stores: Contents[];
}

/**
 * Loads a version's content from the records, or else from git with checkout filters applied. Returns `undefined` if
 * neither has it, and `null` if the version means "no file".
 */
export async function loadVersion(
  { root, stores }: Source,
  path: string,
  version: FileVersion,
): Promise<Content | null | undefined> {
  if (version === null) return null;
  for (const store of stores) {
    const kept = store.load(version);
    if (kept) return kept;
  }
  const mode = modeOf(version);
  const repository = projectRoot(dirname(join(root, path)));
  const how = mode === MODES.link ? ["blob"] : ["--filters", `--path=${relative(repository, join(root, path))}`];
  return new Git(repository).bytes(["cat-file", ...how, idOf(version)]).then(
    (bytes) => ({ mode, bytes }),
    () => undefined,
  );
}

/** A three-way merge: applies the change between `from` and `to` to `current`. Returns `undefined` on a conflict. */
async function mergeLines(current: Content, from: Content, to: Content): Promise<Content | undefined> {
  const mode = current.mode === from.mode ? to.mode : current.mode;
  if (current.bytes.equals(from.bytes)) return { mode, bytes: to.bytes };
  if (current.bytes.equals(to.bytes) || from.bytes.equals(to.bytes)) return { mode, bytes: current.bytes };
  if ([current, from, to].some((one) => one.mode === MODES.link)) return undefined;
  const bytes = await mergeFile({ current: current.bytes, from: from.bytes, to: to.bytes });
  return bytes && { mode, bytes };
}

type FilePlan = { content: Content | null } | "unchanged" | "overlaps" | "not kept";

/** Works out one file's content after `steps` are applied to it. */
async function planFile(source: Source, path: string, steps: FileChange[]): Promise<FilePlan> {
  const stats = statWithin(source.root, path);
  const isLarge = stats !== undefined && stats.size > MAX_KEPT_BYTES;
  let content = stats && !isLarge ? await readContent(join(source.root, path), stats) : null;
  const found: FileVersion = isLarge ? versionBySize(stats) : content && versionOf(content);
  let version = found;
  for (const { before, after } of steps) {
    if (version === after) continue;
    const [from, to] = await Promise.all(
      [version === before ? null : before, after].map((one) => loadVersion(source, path, one)),
    );
    if (to === undefined) return "not kept";
    if (version === before) content = to;
    else if (content && to && from) content = (await mergeLines(content, from, to)) ?? null;
    else return to && version === versionOf(to) ? "unchanged" : "overlaps";
    if (to && !content) return "overlaps";
    version = content && versionOf(content);
  }
  return version === found ? "unchanged" : { content };
}

export interface Plan {
  writes: Map<string, Content | null>;
  /** Files in which someone has changed the same lines, or whose path is blocked by another file or folder. */
  overlaps: string[];
  /** Files whose target content was too large to store, or is no longer in git. */
  notKept: string[];
}

/** Whether the file's path, or that of one of its folders, is taken by something that `writes` does not remove. */
function isBlocked(root: string, path: string, writes: Plan["writes"]): boolean {
  const stays = (other: string): boolean => {
    const stats = unlessMissing(() => lstatSync(join(root, other)));
    if (!stats?.isDirectory()) return stats !== undefined && writes.get(other) !== null;
    return readdirSync(join(root, other)).some((name) => stays(join(other, name)));
  };
  for (let folder = dirname(path); folder !== "."; folder = dirname(folder))
    if (statFile(join(root, folder))) return stays(folder);
  return !statFile(join(root, path)) && stays(path);
}

/** The changes that revert the given ones. */
export function reversed(changes: readonly FileChange[]): FileChange[] {
  const steps = [...combine(changes).values()].flat();
  return steps.reverse().map(({ path, before, after }) => ({ path, before: after, after: before }));
}

/** Works out how to make the changes, and changes nothing. */
export async function planChanges(source: Source, changes: readonly FileChange[]): Promise<Plan> {
  const plan: Plan = { writes: new Map(), overlaps: [], notKept: [] };
  for (const [path, steps] of combine(changes)) {
    const filePlan = await planFile(source, path, steps);
    if (typeof filePlan === "object") plan.writes.set(path, filePlan.content);
    else if (filePlan !== "unchanged") plan[filePlan === "overlaps" ? "overlaps" : "notKept"].push(path);
  }
  const blocked = [...plan.writes].filter(([path, content]) => content && isBlocked(source.root, path, plan.writes));
  for (const [path] of blocked) plan.writes.delete(path);
  plan.overlaps.push(...blocked.map(([path]) => path));
  return plan;
}

/** Writes the file, or removes it and the folders that this leaves empty. */
export async function putFile(root: string, path: string, content: Content | null, draftName?: string): Promise<void> {
  const full = join(root, path);
  const stats = unlessMissing(() => lstatSync(full));
  if (!content || content.mode === MODES.link || !stats?.isFile()) await rm(full, { recursive: true, force: true });
  if (!content) {
    const isRemoved = (folder: string): Promise<boolean> =>
      rmdir(folder).then(
        () => true,
        () => false,
      );
    for (let folder = dirname(full); folder !== root && (await isRemoved(folder)); ) folder = dirname(folder);
    return;
  }
  await mkdir(dirname(full), { recursive: true });
  if (content.mode === MODES.link) return symlink(content.bytes, full);
  await replaceFile(full, content.bytes, { draftName });
  const { mode } = await stat(full);
  const isExecutable = content.mode === MODES.executable;
  if (isExecutable !== Boolean(mode & 0o100))
    await chmod(full, isExecutable ? mode | ((mode & 0o444) >> 2) : mode & ~0o111);
}

/** Removals come first, since a file may take the place of a folder. */
export async function applyPlan(root: string, { writes }: Plan): Promise<void> {
  for (const [path, content] of writes) if (!content) await putFile(root, path, null);
  for (const [path, content] of writes) if (content) await putFile(root, path, content);
}

/** Whether the file no longer has the change, whatever else has been done to it. */
export async function isReverted(source: Source, change: FileChange): Promise<boolean> {
  return (await planFile(source, change.path, reversed([change]))) === "unchanged";
}
