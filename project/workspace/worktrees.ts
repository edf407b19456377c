import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Branch } from "../../protocol/runs/run.js";
import { listFolder, readJson, writeJson } from "../system/files.js";
import { Serial } from "../system/serial.js";
import { commitOf, GitError, git, gitAsAuthor, tryGit } from "./git.js";

const WORKTREES_FOLDER = join(".stepcode", "workflows", "worktrees");
const INTEGRATION = "integration";

export type MergeResult = { ok: true; branch: string } | { ok: false; conflicts: string[] };

/** A name that is safe as a folder and as a branch. Two names never share one. */
function slugOf(name: string): string {
  const slug = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(-40)
    .replace(/^-|-$/g, "");
  return slug === name && slug !== INTEGRATION ? slug : `${slug || "tree"}-${hash("sha256", name).slice(0, 8)}`;
}

interface Origin {
  root: string;
  runId: string;
  baseCommit?: string;
  /** Keeps the last commit of each branch that was cleaned away, from which a later pass makes it again. */
  tipsFile: string;
}

/** One run's git worktrees and branches. Every step is safe to repeat, and none touches the user's checkout. */
export class Worktrees {
  readonly folder: string;
  private readonly root: string;
  private readonly prefix: string;
  private readonly baseCommit: string | undefined;
  private readonly tipsFile: string;
  /** Merges must not overlap, and git's own bookkeeping of worktrees does not bear it either. */
  private readonly steps = new Serial();

  constructor({ root, runId, baseCommit, tipsFile }: Origin) {
    this.tipsFile = tipsFile;
    this.root = root;
    this.folder = join(root, WORKTREES_FOLDER, runId);
    this.prefix = `stepflow/${runId}/`;
    this.baseCommit = baseCommit;
  }

  placeOf(name: string): { path: string; branch: string } {
    return this.at(slugOf(name));
  }

  /** Makes the worktree unless it is there, on its branch if that is left from before. */
  ensure(name: string): Promise<void> {
    return this.steps.run(() => this.checkOut(slugOf(name)));
  }

  /** All that was changed in the worktree since the run's commit, as a patch. */
  diff(name: string): Promise<string> {
    return this.steps.run(async () => {
      await this.checkOut(slugOf(name));
      await this.commit(slugOf(name));
      const plain = ["--no-color", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/"];
      return git(this.root, "diff", ...plain, this.base, this.placeOf(name).branch, "--");
    });
  }

  merge(name: string): Promise<MergeResult> {
    return this.steps.run(async () => {
      await this.checkOut(slugOf(name));
      await this.commit(slugOf(name));
      await this.checkOut(INTEGRATION);
      const { path, branch } = this.at(INTEGRATION);
      // The worktree is not on the branch, so that the user is free to check that out.
      await git(path, "checkout", "--quiet", "--force", "--detach", branch);
      try {
        await gitAsAuthor(path, "merge", "--no-ff", "--no-edit", "-m", `Merge ${name}`, this.placeOf(name).branch);
      } catch (error) {
        const conflicts = (await git(path, "diff", "--name-only", "-z", "--diff-filter=U")).split("\0").filter(Boolean);
        await git(path, "reset", "--quiet", "--hard");
        if (conflicts.length === 0) throw error;
        return { ok: false, conflicts };
      }
      await git(path, "update-ref", `refs/heads/${branch}`, "HEAD");
      return { ok: true, branch };
    });
  }

  /** Commits what was done in a worktree that no other call uses, or removes it if nothing was. */
  release(name: string): Promise<void> {
    return this.steps.run(async () => {
      await this.commit(slugOf(name));
      if ((await commitOf(this.root, this.placeOf(name).branch)) === this.base) await this.remove(slugOf(name));
    });
  }

  /** Commits what is in every worktree, and lists the branches that hold work. `onProblem` hears of each that fails. */
  settle(onProblem: (error: unknown) => Promise<void>): Promise<Branch[]> {
    return this.steps.run(async () => {
      if (!existsSync(this.folder)) return [];
      for (const slug of listFolder(this.folder)) if (slug !== INTEGRATION) await this.commit(slug).catch(onProblem);
      const integration = this.at(INTEGRATION).branch;
      const merged = new Set(await this.slugs(`--merged=${integration}`));
      return (await this.slugs(`--no-merged=${this.base}`)).map((slug) => ({
        name: this.at(slug).branch,
        state: slug === INTEGRATION ? "integration" : merged.has(slug) ? "merged" : "unmerged",
      }));
    });
  }

  /** Removes each worktree and branch whose work another branch holds too. Gives the branches that it kept. */
  async clean(discardsWork: boolean): Promise<{ removed: string[]; kept: string[] }> {
    const result: { removed: string[]; kept: string[] } = { removed: [], kept: [] };
    // The integration branch goes last, since it is what holds the merged ones' work.
    for (const slug of (await this.slugs()).sort((a, b) => Number(a === INTEGRATION) - Number(b === INTEGRATION))) {
      const { branch } = this.at(slug);
      if (slug !== INTEGRATION && !discardsWork) await this.commit(slug);
      const isSpare = discardsWork || (await this.isHeldElsewhere(slug));
      if (isSpare) {
        await writeJson(this.tipsFile, [...this.tips().set(slug, await commitOf(this.root, branch))]);
        await this.remove(slug);
      }
      result[isSpare ? "removed" : "kept"].push(branch);
    }
    if (result.kept.length === 0) await rm(this.folder, { recursive: true, force: true });
    return result;
  }

  private async isHeldElsewhere(slug: string): Promise<boolean> {
    const { branch } = this.at(slug);
    const list = ["for-each-ref", "--format=%(refname)", `--contains=${branch}`, "refs/heads", "refs/remotes"];
    const holders = (await git(this.root, ...list)).split("\n").filter(Boolean);
    const isMerged = slug !== INTEGRATION && holders.includes(`refs/heads/${this.at(INTEGRATION).branch}`);
    return (
      isMerged ||
      holders.some((ref) => !ref.includes(this.prefix)) ||
      (await commitOf(this.root, branch)) === this.baseCommit
    );
  }

  private tips(): Map<string, string | undefined> {
    return new Map(readJson<[string, string][]>(this.tipsFile));
  }

  private get base(): string {
    if (this.baseCommit) return this.baseCommit;
    throw new GitError("A worktree needs a git repository with a commit. Commit your files, and start a new run.");
  }

  private at(slug: string): { path: string; branch: string } {
    return { path: join(this.folder, slug), branch: this.prefix + slug };
  }

  private async slugs(...filters: string[]): Promise<string[]> {
    const refs = await tryGit(
      this.root,
      "for-each-ref",
      "--format=%(refname:lstrip=4)",
      ...filters,
      `refs/heads/${this.prefix}`,
    );
    return refs ? refs.split("\n") : [];
  }

  /** A checkout that a crash cut short has no index yet. */
  private async isWhole(path: string): Promise<boolean> {
    if (listFolder(path).length === 0) return false;
    if (!existsSync(join(path, ".git")))
      throw new GitError(`${path} has lost its .git file. Save what you need from it, and remove it.`);
    return existsSync((await git(path, "rev-parse", "--path-format=absolute", "--git-path", "index")).trimEnd());
  }

  private async checkOut(slug: string): Promise<void> {
    const { base } = this;
    const { path, branch } = this.at(slug);
    if (await this.isWhole(path)) return;
    await mkdir(this.folder, { recursive: true });
    // Anchored, or ripgrep would apply it to the files inside the worktrees too.
    await writeFile(join(dirname(this.folder), ".gitignore"), "/*\n");
    await rm(path, { recursive: true, force: true });
    if (!(await commitOf(this.root, branch))) await git(this.root, "branch", branch, this.tips().get(slug) ?? base);
    await git(
      this.root,
      "worktree",
      "add",
      "--quiet",
      "--force",
      "--force",
      ...(slug === INTEGRATION ? ["--detach"] : []),
      path,
      branch,
    );
  }

  private async commit(slug: string): Promise<void> {
    const { path, branch } = this.at(slug);
    if (!(await this.isWhole(path))) return;
    await git(path, "add", "--all");
    if ((await tryGit(path, "diff", "--cached", "--quiet")) === undefined) {
      await gitAsAuthor(path, "commit", "--quiet", "-m", `Work in ${slug}`);
    }
    // An agent may have gone on in a branch of its own.
    if ((await tryGit(path, "merge-base", "--is-ancestor", branch, "HEAD")) === undefined) {
      throw new GitError(
        `${path} has left its branch, ${branch}. Merge its work into that branch, and check that out.`,
      );
    }
    await git(path, "update-ref", `refs/heads/${branch}`, "HEAD");
  }

  private async remove(slug: string): Promise<void> {
    const { path, branch } = this.at(slug);
    // Moved away first, or a crash would leave a worktree whose files seem to have been deleted on purpose.
    const doomed = `${this.folder}.${slug}.removed`;
    await rm(doomed, { recursive: true, force: true });
    if (existsSync(path)) await rename(path, doomed);
    await rm(doomed, { recursive: true, force: true });
    await tryGit(this.root, "worktree", "remove", "--force", "--force", path);
    await git(this.root, "branch", "--quiet", "--delete", "--force", branch);
  }
}
