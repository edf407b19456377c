// Finds the files of a workspace that may differ from a commit, with one `git status` and without writing to the
// repository.
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { FileVersion } from "../../protocol/work/changes.js";
import { Git, GitError } from "../workspace/git.js";
import { differences } from "../workspace/trees.js";
import { idOf, MODES, modeOf } from "./contents.js";

export const MAX_FILES = 20_000;

const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const STATUS =
  "status --porcelain=v2 -z --branch --no-ahead-behind --untracked-files=all --no-renames --ignore-submodules=none";
const ORDINARY = /^1 \S+ (\S+) (\d+) \d+ \d+ (\w+) \w+ (.*)$/s;
/** An unmerged entry, whose stage 2 is the version in HEAD. */
const UNMERGED = /^u \S+ (\S+) \d+ (\d+) \d+ \d+ \w+ (\w+) \w+ (.*)$/s;

/** Skipped outside git, where no ignore rules apply. */
const SKIPPED = /(^|\/)(\.git|node_modules|\.stepcode)$/;

export interface Scan {
  /** What the files are compared with. There is none outside git. */
  commit?: string;
  /** The files that may differ, each with its version in that commit. */
  files: Map<string, { committed: FileVersion; isTracked: boolean }>;
}

function committedVersion(mode: string, id: string): FileVersion {
  return /^0+$/.test(mode) ? null : `${mode}:${id}`;
}

async function scanRepository(root: string, base?: string): Promise<Scan> {
  const git = new Git(root);
  const files: Scan["files"] = new Map();
  const submodules = new Set<string>();
  let head = EMPTY_TREE;
  for (const line of (await git.run(...STATUS.split(" "))).split("\0")) {
    const [, kind = "", mode = "", id = "", path] = ORDINARY.exec(line) ?? UNMERGED.exec(line) ?? [];
    if (path !== undefined) files.set(path, { committed: committedVersion(mode, id), isTracked: true });
    if (path !== undefined && kind.startsWith("S")) submodules.add(path);
    // A name that ends in a slash is a nested repository, not a submodule.
    if (/^\? .*[^/]$/s.test(line) && !files.has(line.slice(2)))
      files.set(line.slice(2), { committed: null, isTracked: false });
    head = /^# branch\.oid (\w+)$/.exec(line)?.[1] ?? head;
  }
  if (base !== undefined && base !== head) {
    for (const { path, before, after } of await differences(git, base, head, "--no-renames")) {
      files.set(path, { committed: committedVersion(before.mode, before.id), isTracked: true });
      if (before.mode === MODES.submodule || after.mode === MODES.submodule) submodules.add(path);
    }
  }
  for (const path of submodules) {
    const link = files.get(path)?.committed;
    files.delete(path);
    if (!existsSync(join(root, path, ".git"))) continue;
    const inner = await scanRepository(
      join(root, path),
      link && modeOf(link) === MODES.submodule ? idOf(link) : EMPTY_TREE,
    );
    for (const [name, file] of inner.files) files.set(join(path, name), file);
  }
  return { commit: base ?? head, files };
}

async function scanFolder(root: string): Promise<Scan | undefined> {
  const files: Scan["files"] = new Map();
  const folders = [""];
  // The loop also visits the folders that it appends.
  for (const folder of folders) {
    if (files.size + folders.length > MAX_FILES) return undefined;
    for (const entry of await readdir(join(root, folder), { withFileTypes: true }).catch(() => [])) {
      const path = join(folder, entry.name);
      if (SKIPPED.test(path)) continue;
      if (entry.isDirectory()) folders.push(path);
      else files.set(path, { committed: null, isTracked: true });
    }
  }
  return { files };
}

/**
 * Compares with `commit`, or by default HEAD. Returns `undefined` if there are too many files, or git cannot compare
 * them.
 */
export async function scan(root: string, commit?: string): Promise<Scan | undefined> {
  try {
    const found = await (existsSync(join(root, ".git")) ? scanRepository(root, commit) : scanFolder(root));
    return found && found.files.size <= MAX_FILES ? found : undefined;
  } catch (error) {
    if (error instanceof GitError) return undefined;
    throw error;
  }
}
