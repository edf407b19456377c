// Finds the work that would be lost with a run's records. Unlike `clean`, which first commits and repairs, this only reads.
import { lstatSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isInside } from "../paths.js";
import { listFolder } from "../system/files.js";
import { GitError } from "../workspace/git.js";
import { isLinked } from "./links.js";
import { isKey } from "./location.js";
import { isScratch } from "./scratch.js";
import type { Worktree } from "./worktree.js";
import type { WorktreeSet } from "./worktree-set.js";

/** A branch of any run, also on a remote. */
const RUN_BRANCH = /\/stepflow\/[^/]+-[0-9a-f]{8}\//;

/** Whether the commit adds nothing to the worktree's base, or is on a branch that no run owns. */
async function isMerged({ git }: WorktreeSet, tree: Worktree, commit: string): Promise<boolean> {
  if (commit === tree.record.base) return true;
  // This fails if the repository lacks the commit.
  const refs = await git.try(
    "for-each-ref",
    "--format=%(refname)",
    `--contains=${commit}`,
    "refs/heads",
    "refs/remotes",
  );
  return refs?.split("\n").some((ref) => ref !== "" && !RUN_BRANCH.test(ref)) === true;
}

/** Whether the records hold work that neither the worktree nor any branch has. */
export async function isOnlyInBackup(set: WorktreeSet, tree: Worktree): Promise<boolean> {
  const { snapshot, isRemoved } = tree.record;
  if (!snapshot || (isRemoved && set.hasDiscardedWork)) return false;
  const tip = await tree.checkout.tip();
  const isUncommitted = !snapshot.isCommitted || snapshot.head !== snapshot.tip;
  if (isUncommitted && !hasCompleteFolder(tree)) return true;
  // Someone has continued or rewritten the branch, so its present tip counts instead.
  if (tip && (await set.git.commitOf(snapshot.tip)) && !(await set.git.isAncestor(tip, snapshot.tip))) return false;
  return !(await isMerged(set, tree, snapshot.tip));
}

function hasCompleteFolder({ checkout, files }: Worktree): boolean {
  return checkout.hasFiles && !files.state.isIncomplete;
}

/** A changed file that was neither provided to the worktree, nor judged to be its setup's at the last save. */
async function findUncommittedFile({ checkout, files, record }: Worktree): Promise<string | undefined> {
  const { dependencies, setupChanges = [] } = files.state;
  const judgedAt = record.snapshot?.isCommitted ? (record.savedAt ?? 0) : 0;
  return (await checkout.git.uncommittedFiles()).find((path) => {
    if (dependencies?.paths.some((folder) => isInside(folder, path))) return false;
    const stats = lstatSync(join(checkout.path, path), { throwIfNoEntry: false });
    if (!stats) return !setupChanges.some((change) => change.path === path);
    // A folder is a submodule, whose timestamp says nothing of the files in it.
    return stats.isDirectory() || stats.ctimeMs > judgedAt;
  });
}

async function findInFolder(set: WorktreeSet, tree: Worktree, tip: string | undefined): Promise<string | undefined> {
  const { path, git, branch } = tree.checkout;
  if (!isLinked(path, await set.git.pathOf("worktrees")))
    return `${path} is not linked to this repository, as after a move. \`stepflow clean\` links it again.`;
  if ((tree.files.state.bundles ?? 0) < tree.record.bundles) return `${path} is older than the run's records.`;
  const file = await findUncommittedFile(tree);
  if (file !== undefined) return `${path} has uncommitted changes, such as ${file}.`;
  const head = await git.commitOf("HEAD");
  if (head && head !== tip && !((!tip || (await git.isAncestor(tip, head))) && (await isMerged(set, tree, head))))
    return `${path} has left its branch, ${branch}.`;
  return tree.findOnlyCopy();
}

async function findInWorktree(set: WorktreeSet, tree: Worktree): Promise<string | undefined> {
  const { branch } = tree.checkout;
  const tip = await tree.checkout.tip();
  const runId = basename(set.location.folder);
  const discard = `To discard that work: stepflow clean ${runId} --force`;
  if (tip && !(await isMerged(set, tree, tip))) return `The branch ${branch} is not merged. ${discard}`;
  if (await isOnlyInBackup(set, tree)) return `Only its records hold the work of ${branch}. ${discard}`;
  const usedIn = tip && (await set.git.try("for-each-ref", "--format=%(worktreepath)", `refs/heads/${branch}`));
  // In a copy of the project, git still names the original's worktree.
  if (usedIn && basename(dirname(usedIn)) !== runId) return `The branch ${branch} is checked out in ${usedIn}.`;
  if (!hasCompleteFolder(tree)) return undefined;
  tree.checkSubmodules();
  return findInFolder(set, tree, tip);
}

/** Describes the first work that it finds. If git cannot tell, it returns git's error. */
export async function findUnmergedWork(set: WorktreeSet): Promise<string | undefined> {
  if (!(await set.hasAny())) return undefined;
  const { folder } = set.location;
  const aside = listFolder(folder).find((name) => !isKey(name) && !name.startsWith(".") && !isScratch(name));
  if (aside !== undefined) return `${join(folder, aside)} may hold work. Remove it if it does not.`;
  try {
    for (const key of new Set([...(await set.branches()).keys(), ...set.keys()])) {
      const found = await findInWorktree(set, set.at(key));
      if (found !== undefined) return found;
    }
    return undefined;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return error.message;
  }
}
