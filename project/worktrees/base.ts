import { relative } from "node:path";
import { INTEGRATION, WORKING } from "../../protocol/work/workspaces.js";
import { isInside, stepflowHome } from "../paths.js";
import { type Git, GitError } from "../workspace/git.js";
import { commitTree, withFilesStaged, writeTree } from "../workspace/trees.js";
import type { Worktree } from "./worktree.js";

/** A commit of the checkout's files as they are. The user's index, stash and branches stay untouched. */
async function commitWorkingFiles(git: Git, root: string, last?: string): Promise<string> {
  // node_modules is provided to worktrees separately, and stepflow's home folder holds the signing key.
  const untracked = await git.list("ls-files", "-z", "--others", "--directory", "--exclude-standard");
  const excluded = untracked.filter((path) => /(^|\/)node_modules\/?$/.test(path));
  if (isInside(root, stepflowHome())) excluded.push(relative(root, stepflowHome()));
  const tree = await withFilesStaged(git, { index: await git.pathOf("index"), excluded }, writeTree);
  const head = await git.idOf("HEAD");
  // With the previous base as a parent, merging this commit brings in only what has changed since.
  const parent = last ?? head;
  if (tree === (await git.idOf(`${parent}^{tree}`))) return parent;
  return commitTree(git, tree, [parent, head], "Uncommitted changes");
}

/** The commit that a worktree's `base` option currently refers to. `git` runs in the checkout at `root`. */
export async function resolveBase(
  git: Git,
  from: string | undefined,
  { root, runBase, integration, last }: { root: string; runBase: string; integration: Worktree; last?: string },
): Promise<string> {
  if (from === undefined) return runBase;
  if (from === WORKING) return commitWorkingFiles(git, root, last);
  if (from === INTEGRATION) {
    if (integration.record.snapshot) await integration.restoreBranch();
    return (await integration.checkout.tip()) ?? runBase;
  }
  const commit = await git.commitOf(from);
  if (commit) return commit;
  throw new GitError(
    `The base of a worktree, "${from}", is no commit of this repository. Give "${INTEGRATION}", "${WORKING}", or a branch, tag or commit.`,
  );
}

/** Merges a newer base into a worktree, which keeps its own work. */
export async function advanceBase(tree: Worktree, base: string): Promise<void> {
  const { path } = tree.checkout;
  await tree.commitAll();
  const conflicts = await tree.checkout.merge(base, "Merge a newer base", "--ff").catch((error: unknown) => {
    if (!(error instanceof GitError)) throw error;
    throw new GitError(`${path} cannot be brought up to date with its base. ${error.message}`);
  });
  if (conflicts.length > 0) {
    throw new GitError(
      `${path} cannot be brought up to date with its base, because they conflict in ${conflicts.join(", ")}. Run \`git merge ${base}\` there, resolve that, and resume.`,
    );
  }
}
