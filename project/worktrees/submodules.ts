// A commit holds only the id of a submodule's commit, so work inside one can be neither merged nor saved with the rest.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../protocol/digest.js";
import { listFolder } from "../system/files.js";
import type { Git } from "../workspace/git.js";

/** A digest of the work in each submodule or nested repository that has any, by its path. */
export type SubmoduleWork = Record<string, string>;

/** The work that exists only in this submodule: changed files, a stash, and commits that no remote has. */
async function workIn(git: Git, folder: string, baseCommit: string | undefined): Promise<string> {
  // Git does not look into the folder of a submodule that is not checked out.
  if (!existsSync(join(folder, ".git"))) return listFolder(folder).join("\0");
  const inner = git.in(folder);
  const status = await inner.run("status", "--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=none");
  const changes = status && (await inner.run("diff", "--no-ext-diff", "--submodule=diff", "HEAD"));
  const known = ["--remotes", ...(baseCommit ? [baseCommit] : [])];
  const tips = ["HEAD", "refs/stash", "--branches"];
  return status + changes + (await inner.run("rev-list", "--ignore-missing", ...tips, "--not", ...known));
}

/** `git` runs in the worktree at `root`, and `paths` are its submodules. */
export async function findSubmoduleWork(
  git: Git,
  { root, base, paths }: { root: string; base: string; paths: string[] },
): Promise<SubmoduleWork> {
  const found: SubmoduleWork = {};
  for (const path of paths) {
    const baseCommit = await git.try("rev-parse", "--verify", "--quiet", `${base}:${path}`);
    const work = await workIn(git, join(root, path), baseCommit);
    if (work) found[path] = digest(work);
  }
  return found;
}

export function describeSubmoduleWork(root: string, paths: string[]): string {
  return `${root} has work inside the submodule or nested repository ${paths.join(", ")}, which its branch cannot hold. Commit it there and push it, or move it out.`;
}
