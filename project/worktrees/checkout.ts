import { existsSync, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { listFolder, unlessMissing } from "../system/files.js";
import { type Git, GitError } from "../workspace/git.js";
import { commitTree, differences } from "../workspace/trees.js";
import type { WorktreeContents } from "./backup.js";
import { unmergedFiles } from "./conflicts.js";
import { gitDirOf, isLinked, link } from "./links.js";

/** Runs the git commands for one of a run's worktrees and its branch. Every operation is safe to repeat. */
export class Checkout {
  readonly path: string;
  readonly branch: string;
  readonly git: Git;
  private readonly repository: Git;

  constructor(repository: Git, path: string, branch: string) {
    this.repository = repository;
    this.path = path;
    this.branch = branch;
    this.git = repository.in(path);
  }

  get hasFiles(): boolean {
    return listFolder(this.path).length > 0;
  }

  get gitDir(): string {
    const gitDir = gitDirOf(this.path);
    if (gitDir) return gitDir;
    throw new GitError(`${this.path} has lost its .git file. Save what you need from it, and remove it.`);
  }

  tip(): Promise<string | undefined> {
    return this.repository.commitOf(`refs/heads/${this.branch}`);
  }

  /**
   * Prepares an existing folder for git commands, and returns whether its checkout is complete: a checkout interrupted
   * by a crash has no index. `registry` is the repository's `.git/worktrees` folder.
   */
  async open(registry: string): Promise<boolean> {
    if (!isLinked(this.path, registry)) await this.register();
    const index = join(this.gitDir, "index");
    // A lock that is older than this process was left by a crash.
    const lockedAt = unlessMissing(() => statSync(`${index}.lock`).mtimeMs) ?? Infinity;
    if (lockedAt < performance.timeOrigin) await rm(`${index}.lock`, { force: true });
    return existsSync(index);
  }

  /** Checks the branch out, replacing whatever is in the folder. */
  async create(): Promise<void> {
    await this.removeFiles();
    await this.repository.run("worktree", "add", "--quiet", this.path, this.branch);
  }

  /**
   * Restores saved work into a new worktree, as uncommitted changes. If later commits on the branch changed any of the
   * same files, someone has continued that work, so the branch is left as it is.
   */
  async apply({ tree, head, tip, isCommitted }: WorktreeContents): Promise<"applied" | "superseded"> {
    const { git } = this;
    if (head !== tip && !(await git.isAncestor(head, "HEAD"))) await git.run("checkout", "--quiet", "--detach", head);
    if (isCommitted) return "applied";
    const since = new Set((await differences(git, head, "HEAD")).map(({ path }) => path));
    if (since.size > 0 && (await differences(git, head, tree)).some(({ path }) => since.has(path))) return "superseded";
    await git.runAsAuthor("cherry-pick", "--no-commit", await commitTree(git, tree, [head], "Saved work"));
    // Ignored files that a task added by force count only while they are in the index.
    const forced = await git.run("ls-files", "-z", "--cached", "--ignored", "--exclude-standard");
    await git.run("reset", "--quiet");
    if (forced) await git.pipe(forced, "update-index", "--add", "-z", "--stdin");
    return "applied";
  }

  /** Commits `tree`, which also concludes a merge, and leaves the files as they are. */
  async commit({ tree, isCommitted }: WorktreeContents): Promise<void> {
    const { git, path, branch } = this;
    if (!isCommitted || existsSync(join(this.gitDir, "MERGE_HEAD"))) {
      await git.run("read-tree", "--reset", tree);
      await git.runAsAuthor("commit", "--quiet", "--allow-empty", "-m", `Work in ${basename(path)}`);
    }
    // The agent may have switched to a branch of its own.
    if (!(await git.isAncestor(branch, "HEAD"))) {
      throw new GitError(
        `${path} has left its branch, ${branch}. Merge its work into that branch, and check that out.`,
      );
    }
    await git.run("update-ref", `refs/heads/${branch}`, "HEAD");
  }

  /** Checks the branch out again, discarding any changes. Git refuses if the user has the branch checked out. */
  async attach(): Promise<void> {
    await this.git.run("checkout", "--quiet", "--force", this.branch, "--").catch((error: unknown) => {
      if (!(error instanceof GitError)) throw error;
      throw new GitError(
        `${error.message}. If you have ${this.branch} checked out, switch to another branch, and resume.`,
      );
    });
  }

  /** Detaches HEAD, so that the user can check the branch out. */
  async detach(): Promise<void> {
    await this.git.run("checkout", "--quiet", "--force", "--detach");
  }

  /** Returns the files in conflict. If there are any, the merge is aborted. */
  async merge(revision: string, message: string, fastForward: "--ff" | "--no-ff"): Promise<string[]> {
    const { git } = this;
    try {
      await git.runAsAuthor("merge", fastForward, "--no-autostash", "--no-edit", "-m", message, revision);
      return [];
    } catch (error) {
      const conflicts = await unmergedFiles(git);
      await git.try("merge", "--abort");
      if (conflicts.length === 0) throw error;
      return conflicts;
    }
  }

  async remove(): Promise<void> {
    await this.removeFiles();
    if (await this.tip()) await this.repository.run("branch", "--quiet", "--delete", "--force", this.branch);
  }

  async removeFiles(): Promise<void> {
    const { repository, path } = this;
    // The folder is renamed first. Otherwise a crash would leave a worktree whose files seem to have been deleted on
    // purpose.
    const trash = join(dirname(path), `.${basename(path)}.removed`);
    await rm(trash, { recursive: true, force: true });
    if (existsSync(path)) await rename(path, trash);
    await rm(trash, { recursive: true, force: true });
    await repository.try("worktree", "remove", "--force", "--force", path);
  }

  /** Registers the existing folder as a worktree of this repository, and keeps its files. */
  private async register(): Promise<void> {
    const { repository, path, branch } = this;
    if (!(await this.tip()))
      throw new GitError(`${path} is a worktree of another repository, and this one lacks its branch, ${branch}.`);
    const empty = join(dirname(path), `.${basename(path)}.new`);
    await rm(empty, { recursive: true, force: true });
    await repository.run("worktree", "add", "--quiet", "--force", "--no-checkout", empty, branch);
    const made = new Checkout(repository, empty, branch);
    await made.git.run("read-tree", "HEAD");
    await link(path, made.gitDir);
    await rm(empty, { recursive: true });
  }
}
