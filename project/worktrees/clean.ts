import { messageOf } from "../../protocol/errors.js";
import { INTEGRATION } from "../../protocol/work/workspaces.js";
import { GitError } from "../workspace/git.js";
import { isOnlyInBackup } from "./unmerged.js";
import type { Worktree } from "./worktree.js";
import type { WorktreeSet } from "./worktree-set.js";

export interface CleanOptions {
  force: boolean;
  /** If the run is not complete, worktrees with no work yet are kept, since `resume` continues in them. */
  isComplete: boolean;
}

export interface CleanResult {
  removed: string[];
  /** Why each branch is kept. */
  kept: Record<string, string>;
}

async function isHeldElsewhere({ git, prefix }: WorktreeSet, key: string, tip: string): Promise<boolean> {
  const list = await git.run("for-each-ref", "--format=%(refname)", `--contains=${tip}`, "refs/heads", "refs/remotes");
  const holders = list.split("\n").filter(Boolean);
  const isMerged = key !== INTEGRATION && holders.includes(`refs/heads/${prefix}${INTEGRATION}`);
  return isMerged || holders.some((ref) => !ref.includes(prefix));
}

async function reasonToKeep(set: WorktreeSet, tree: Worktree, isComplete: boolean): Promise<string | undefined> {
  try {
    await set.settle(tree.key);
    const tip = await tree.checkout.tip();
    const isRedundant = tip === tree.record.base ? isComplete : !tip || (await isHeldElsewhere(set, tree.key, tip));
    if (!isRedundant) return "its work is unmerged or unfinished.";
    return (await tree.open()) ? await tree.findOnlyCopy() : undefined;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return messageOf(error);
  }
}

/** Removes each worktree and branch, unless it holds the only copy of something that a task made. */
export async function cleanWorktrees(set: WorktreeSet, { force, isComplete }: CleanOptions): Promise<CleanResult> {
  const result: CleanResult = { removed: [], kept: {} };
  await set.repair();
  const present = new Set([...(await set.branches()).keys(), ...set.location.keys()]);
  // What the user has removed stays removed. The records still hold its work.
  for (const tree of set.keys().map((key) => set.at(key)))
    if (!present.has(tree.key) && !tree.record.isRemoved) await tree.backup.unload();
  // The integration branch goes last, since it holds the work of the merged branches.
  for (const key of [...present].sort((a, b) => Number(a === INTEGRATION) - Number(b === INTEGRATION))) {
    const tree = set.at(key);
    const { branch } = tree.checkout;
    const reason = await reasonToKeep(set, tree, isComplete);
    if (reason !== undefined && !force) {
      result.kept[branch] = reason;
      continue;
    }
    await set.noteCleaned({ key, tip: await tree.checkout.tip(), wasDiscarded: reason !== undefined });
    await tree.remove();
    result.removed.push(branch);
  }
  for (const tree of force ? set.keys().map((key) => set.at(key)) : []) {
    if (!set.hasDiscardedWork && (await isOnlyInBackup(set, tree)))
      await set.noteCleaned({ key: tree.key, wasDiscarded: true });
  }
  await set.dependencies.release();
  await set.location.removeIfEmpty();
  return result;
}
