import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { lstat, readdir, readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { Git } from "./git.js";

const MAX_FILES = 20_000;
/** A larger file is known by its size and its time. */
const MAX_HASHED_BYTES = 8 * 1024 * 1024;
const HEAD = "the checked-out commit";

/** Outside git, where nothing says what to ignore. */
const SKIPPED = /(^|\/)(\.git|node_modules|\.stepcode)$/;

/** A digest of each file of a workspace. In git, the commit stands for all the files that equal it. */
export type Snapshot = Record<string, string>;

async function listFiles(root: string): Promise<string[]> {
  const files: string[] = [];
  const folders = [""];
  for (
    let folder = folders.pop();
    folder !== undefined && files.length + folders.length <= MAX_FILES;
    folder = folders.pop()
  ) {
    for (const entry of await readdir(join(root, folder), { withFileTypes: true }).catch(() => [])) {
      const path = join(folder, entry.name);
      if (!SKIPPED.test(path)) (entry.isDirectory() ? folders : files).push(path);
    }
  }
  return [...files, ...folders];
}

async function digestOf(path: string): Promise<string> {
  const stats = await lstat(path);
  if (stats.isSymbolicLink()) return readlink(path);
  if (!stats.isFile() || stats.size > MAX_HASHED_BYTES) return `${stats.size}@${stats.mtimeMs}`;
  return `${stats.mode & 0o100}:${hash("sha1", await readFile(path), "base64")}`;
}

/** Gives none if there are too many files to tell quickly, or git cannot read the repository. */
export async function takeSnapshot(root: string): Promise<Snapshot | undefined> {
  const git = existsSync(join(root, ".git")) && new Git(root);
  const files = await (git ? git.uncommittedFiles() : listFiles(root)).catch(() => undefined);
  if (!files || files.length >= MAX_FILES) return undefined;
  const digests = git ? [[HEAD, (await git.commitOf("HEAD")) ?? "none"]] : [];
  for (const file of files.sort()) digests.push([file, await digestOf(join(root, file)).catch(() => "missing")]);
  return Object.fromEntries(digests) as Snapshot;
}

export async function fingerprint(root: string): Promise<string | null> {
  const snapshot = await takeSnapshot(root);
  return snapshot ? hash("sha256", JSON.stringify(snapshot)) : null;
}

export function changesBetween(before: Snapshot, after: Snapshot): string[] {
  return Object.keys({ ...before, ...after }).filter((file) => before[file] !== after[file]);
}
