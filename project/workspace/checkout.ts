import { existsSync, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { listFolder, unlessMissing } from "../system/files.js";
import { type Git, GitError } from "./git.js";

/** One git worktree of a run, with its branch. Every step is safe to repeat. */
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

  tip(): Promise<string | undefined> {
    return this.repository.commitOf(this.branch);
  }

  /** Whether it is there and whole. One that a crash cut short has no index yet. */
  async open(): Promise<boolean> {
    const { path } = this;
    if (listFolder(path).length === 0) return false;
    if (!existsSync(join(path, ".git")))
      throw new GitError(`${path} has lost its .git file. Save what you need from it, and remove it.`);
    const index = (await this.git.run("rev-parse", "--path-format=absolute", "--git-path", "index")).trimEnd();
    // A lock that is older than this process was left by a crash.
    const lockedAt = unlessMissing(() => statSync(`${index}.lock`).mtimeMs) ?? Infinity;
    if (lockedAt < performance.timeOrigin) await rm(`${index}.lock`, { force: true });
    return existsSync(index);
  }

  /** On its branch if that is left from before, and else on a new one at `start`. */
  async create(start: string): Promise<void> {
    const { repository, path, branch } = this;
    await rm(path, { recursive: true, force: true });
    await repository.try("worktree", "remove", "--force", "--force", path);
    if (!(await this.tip())) await repository.run("branch", branch, start);
    await repository.run("worktree", "add", "--quiet", path, branch);
  }

  async commit(): Promise<void> {
    const { git, path, branch } = this;
    if (!(await this.open())) return;
    await git.run("add", "--all");
    if ((await git.try("diff", "--cached", "--quiet")) === undefined)
      await git.runAsAuthor("commit", "--quiet", "-m", `Work in ${basename(path)}`);
    // An agent may have gone on in a branch of its own.
    if ((await git.try("merge-base", "--is-ancestor", branch, "HEAD")) === undefined) {
      throw new GitError(
        `${path} has left its branch, ${branch}. Merge its work into that branch, and check that out.`,
      );
    }
    await git.run("update-ref", `refs/heads/${branch}`, "HEAD");
  }

  /** Gives the files in conflict, and then merges nothing. */
  async merge(other: Checkout, message: string): Promise<string[]> {
    const { git } = this;
    // Git refuses this if the user has the branch checked out, whose files would otherwise fall behind it.
    await git.run("checkout", "--quiet", "--force", this.branch, "--");
    try {
      await git.runAsAuthor("merge", "--no-ff", "--no-edit", "-m", message, other.branch);
      return [];
    } catch (error) {
      const conflicts = (await git.run("diff", "--name-only", "-z", "--diff-filter=U")).split("\0").filter(Boolean);
      await git.run("reset", "--quiet", "--hard");
      if (conflicts.length === 0) throw error;
      return conflicts;
    }
  }

  /** Lets go of the branch, so that the user can check it out. */
  async detach(): Promise<void> {
    if (await this.open()) await this.git.run("checkout", "--quiet", "--force", "--detach");
  }

  async remove(): Promise<void> {
    const { repository, path } = this;
    // Moved away first, or a crash would leave a worktree whose files seem to have been deleted on purpose.
    const doomed = `${dirname(path)}.${basename(path)}.removed`;
    await rm(doomed, { recursive: true, force: true });
    if (existsSync(path)) await rename(path, doomed);
    await rm(doomed, { recursive: true, force: true });
    await repository.try("worktree", "remove", "--force", "--force", path);
    await repository.run("branch", "--quiet", "--delete", "--force", this.branch);
  }
}
