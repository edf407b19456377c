import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "../workspace/git.js";
import { differences, type Entry } from "../workspace/trees.js";

/** Folders in a git directory that indicate an unfinished rebase, cherry-pick or `git am`. */
const SERIES_IN_PROGRESS = ["rebase-merge", "rebase-apply", "sequencer"];

const MARKER_SIZE = 7;

export function unmergedFiles(git: Git): Promise<string[]> {
  return git.list("diff", "--name-only", "-z", "--diff-filter=U");
}

async function countMarkers(git: Git, { mode, id }: Entry, size: number): Promise<number> {
  if (!mode.startsWith("100")) return 0;
  return (await git.run("cat-file", "blob", id)).match(new RegExp(`^(<{${size}}|>{${size}}) `, "gm"))?.length ?? 0;
}

/** The files that have more conflict markers in `tree` than in `base`. */
export async function filesWithNewMarkers(git: Git, base: string, tree: string): Promise<string[]> {
  const files: string[] = [];
  const pattern = `-G^(<{${MARKER_SIZE},}|>{${MARKER_SIZE},}) `;
  for (const { path, before, after } of await differences(git, base, tree, "-M", pattern)) {
    const [, , attribute] = await git.list("check-attr", "-z", "conflict-marker-size", "--", path);
    const size = Number(attribute) || MARKER_SIZE;
    if ((await countMarkers(git, after, size)) > (await countMarkers(git, before, size))) files.push(path);
  }
  return files;
}

/**
 * The files that keep a merge or a rebase in the worktree from being finished, or `undefined` if a commit of `tree`
 * may go ahead. An agent that has only file tools cannot run `git add`, so an edit that leaves no marker resolves a file.
 */
export async function unresolvedFiles(
  git: Git,
  { gitDir, base, tree }: Record<"gitDir" | "base" | "tree", string>,
): Promise<string[] | undefined> {
  const unmerged = await unmergedFiles(git);
  const changedSince = async (from: string): Promise<string[]> =>
    (await differences(git, from, tree)).map(({ path }) => path);
  if (SERIES_IN_PROGRESS.some((name) => existsSync(join(gitDir, name))))
    return unmerged.length > 0 ? unmerged : changedSince(base);
  if (unmerged.length === 0) return undefined;
  // AUTO_MERGE is the tree, with conflict markers, that git wrote when the merge stopped.
  const edited = await changedSince("AUTO_MERGE").catch((): string[] => []);
  const marked = await filesWithNewMarkers(git, base, tree);
  const unresolved = unmerged.filter((path) => !edited.includes(path) || marked.includes(path));
  return unresolved.length > 0 ? unresolved : undefined;
}
