import { existsSync, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { listFolder, unlessMissing } from "../system/files.js";
import { type Git, GitError } from "../workspace/git.js";
import { commitTree, differences } from "../workspace/trees.js";
import type { Contents } from "./backup.js";
import { unmergedFiles } from "./conflicts.js";
import { gitDirOf, isLinked, link } from "./links.js";

/** The git commands on one worktree of a run and its branch. Every step is safe to repeat. */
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
   * Readies a folder that has files for git commands, and says whether it is whole: one that a crash cut short has no
   * index yet. `registry` is the repository's folder of worktrees.
   */
  async open(registry: string): Promise<boolean> {
    if (!isLinked(this.path, registry)) await this.register();
    const index = join(this.gitDir, "index");
    // A lock that is older than this process was left by a crash.
    const lockedAt = unlessMissing(() => statSync(`${index}.lock`).mtimeMs) ?? Infinity;
    if (lockedAt < performance.timeOrigin) await rm(`${index}.lock`, { force: true });
    return existsSync(index);
  }

  /** Checks its branch out, in place of whatever is there. */
  async create(): Promise<void> {
    await this.removeFiles();
    await this.repository.run("worktree", "add", "--quiet", this.path, this.branch);
  }

  /**
   * Puts saved work into a new worktree, uncommitted as it was. If commits on the branch have since changed any of the
   * same files, someone has gone on from that work, so the branch stays as it is.
   */
  async apply({ tree, head, tip, isCommitted }: Contents): Promise<"applied" | "superseded"> {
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
  async commit({ tree, isCommitted }: Contents): Promise<void> {
    const { git, path, branch } = this;
    if (!isCommitted || existsSync(join(this.gitDir, "MERGE_HEAD"))) {
      await git.run("read-tree", "--reset", tree);
      await git.runAsAuthor("commit", "--quiet", "--allow-empty", "-m", `Work in ${basename(path)}`);
    }
    // An agent may have gone on in a branch of its own.
    if (!(await git.isAncestor(branch, "HEAD"))) {
      throw new GitError(
        `${path} has left its branch, ${branch}. Merge its work into that branch, and check that out.`,
      );
    }
    await git.run("update-ref", `refs/heads/${branch}`, "HEAD");
  }

  /** Takes its branch again, dropping any change. Git refuses if the user has the branch checked out. */
  async attach(): Promise<void> {
    await this.git.run("checkout", "--quiet", "--force", this.branch, "--").catch((error: unknown) => {
      if (!(error instanceof GitError)) throw error;
      throw new GitError(
        `${error.message}. If you have ${this.branch} checked out, switch to another branch, and resume.`,
      );
    });
  }

  /** Lets go of the branch, so that the user can check it out. */
  async detach(): Promise<void> {
    await this.git.run("checkout", "--quiet", "--force", "--detach");
  }

  /** Gives the files in conflict, and then merges nothing. */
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

  private async removeFiles(): Promise<void> {
    const { repository, path } = this;
    // Moved away first, or a crash would leave a worktree whose files seem to have been deleted on purpose.
    const doomed = join(dirname(path), `.${basename(path)}.removed`);
    await rm(doomed, { recursive: true, force: true });
    if (existsSync(path)) await rename(path, doomed);
    await rm(doomed, { recursive: true, force: true });
    await repository.try("worktree", "remove", "--force", "--force", path);
  }

  /** Makes a folder that this repository does not know into its worktree, and keeps the files. */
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
