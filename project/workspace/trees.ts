import { existsSync } from "node:fs";
import { copyFile, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { withTemporaryFolder } from "../system/folders.js";
import { AS_STEPFLOW, type Git } from "./git.js";

/** A file in a git tree. One that is absent has the mode 000000. */
export interface Entry {
  mode: string;
  id: string;
}

export interface Difference {
  path: string;
  before: Entry;
  after: Entry;
}

export function isAbsent({ mode }: Entry): boolean {
  return mode === "000000";
}

/**
 * Calls `work` with a `Git` whose temporary index holds the current files, without ignored files and `excluded` paths.
 * That index starts as a copy of the real `index`, so that only changed files are read.
 */
export function withFilesStaged<T>(
  git: Git,
  { index, excluded }: { index: string; excluded: string[] },
  work: (staged: Git) => Promise<T>,
): Promise<T> {
  return withTemporaryFolder(async (folder) => {
    const copy = join(folder, "index");
    if (existsSync(index)) {
      // Git rereads each file that is as new as the index ("racy git"), so the copy must not look newer.
      const writtenAt = Math.floor((await stat(index)).mtimeMs / 1000);
      await copyFile(index, copy);
      await utimes(copy, writtenAt, writtenAt);
    }
    const staged = git.with({ GIT_INDEX_FILE: copy, GIT_LITERAL_PATHSPECS: "1" });
    await staged.run("add", "--all");
    if (excluded.length > 0)
      await staged.run("rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch", "--", ...excluded);
    return work(staged);
  });
}

export async function writeTree(staged: Git): Promise<string> {
  return (await staged.run("write-tree")).trimEnd();
}

/** Makes a commit that is on no branch. */
export async function commitTree(git: Git, tree: string, parents: string[], message: string): Promise<string> {
  const flags = [...new Set(parents)].flatMap((parent) => ["-p", parent]);
  return (await git.run(...AS_STEPFLOW, "commit-tree", ...flags, "-m", message, tree)).trimEnd();
}

/** The files that differ between two trees. With `-M` among the flags, a renamed file has its new path. */
export async function differences(git: Git, from: string, to: string, ...flags: string[]): Promise<Difference[]> {
  const fields = (await git.list("diff-tree", "-r", "-z", "--ignore-submodules=none", ...flags, from, to)).reverse();
  const found: Difference[] = [];
  for (let header = fields.pop(); header !== undefined; header = fields.pop()) {
    const [oldMode = "", newMode = "", oldId = "", newId = "", status = ""] = header.slice(1).split(" ");
    if (status.startsWith("R")) fields.pop();
    found.push({ path: fields.pop() ?? "", before: { mode: oldMode, id: oldId }, after: { mode: newMode, id: newId } });
  }
  return found;
}

export async function stagedEntries(staged: Git): Promise<Map<string, Entry>> {
  const lines = await staged.list("ls-files", "--stage", "-z");
  return new Map(
    lines.map((line) => {
      const [mode = "", id = ""] = line.split(" ", 2);
      return [line.slice(line.indexOf("\t") + 1), { mode, id }];
    }),
  );
}
