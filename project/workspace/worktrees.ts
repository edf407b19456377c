import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Branch } from "../../protocol/runs/run.js";
import { INTEGRATION, worktreeKey } from "../../protocol/work/workspaces.js";
import { JOB_VARIABLE, JobFolder, killJobs } from "../jobs.js";
import { listFolder, readJson, writeJson } from "../system/files.js";
import type { Lock } from "../system/lock.js";
import { Serial } from "../system/serial.js";
import { Checkout } from "./checkout.js";
import { Git, GitError } from "./git.js";

const WORKTREES_FOLDER = join(".stepcode", "workflows", "worktrees");

export type MergeResult = { ok: true; branch: string } | { ok: false; conflicts: string[] };

interface Origin {
  root: string;
  runId: string;
  /** The run's folder. */
  records: string;
  /** A fleet's machines work in them. */
  isShared: boolean;
  baseCommit?: string;
  cleanedFile: string;
  /** Keeps a fleet's hands out of each other's way. */
  lock: Lock;
}

/** A branch that `clean` has removed. A later pass makes it again from `tip`, unless its work was discarded. */
interface Cleaned {
  key: string;
  tip?: string;
  wasDiscarded: boolean;
}

/** One run's git worktrees and branches. None is the user's checkout. */
export class Worktrees {
  readonly folder: string;
  private readonly origin: Origin;
  private readonly prefix: string;
  private readonly git: Git;
  /** Merges must not overlap, and git's own bookkeeping of worktrees does not bear it either. */
  private readonly steps = new Serial();
  private leftoversEnded: Promise<void> | undefined;

  constructor(origin: Origin) {
    this.origin = origin;
    this.folder = join(origin.root, WORKTREES_FOLDER, origin.runId);
    this.prefix = `stepflow/${origin.runId}/`;
    // Marked as a job's processes are, so that the next holder of the lock finds those that outlive this one.
    this.git = new Git(origin.root, { [JOB_VARIABLE]: this.folder });
  }

  get hasDiscardedWork(): boolean {
    return this.cleaned().some(({ wasDiscarded }) => wasDiscarded);
  }

  placeOf(name: string): { path: string; branch: string } {
    const { path, branch } = this.at(worktreeKey(name));
    return { path, branch };
  }

  ensure(name: string): Promise<unknown> {
    return this.step(() => this.checkOut(worktreeKey(name)));
  }

  /** All that was changed in the worktree since the run's commit, as a patch. */
  diff(name: string): Promise<string> {
    return this.step(async () => {
      const tree = await this.checkOut(worktreeKey(name));
      await tree.commit();
      const plain = ["--no-color", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/"];
      return this.git.run("diff", ...plain, this.base, tree.branch, "--");
    });
  }

  merge(name: string): Promise<MergeResult> {
    return this.step(async () => {
      const tree = await this.checkOut(worktreeKey(name));
      await tree.commit();
      const integration = await this.checkOut(INTEGRATION);
      const conflicts = await integration.merge(tree, `Merge ${name}`);
      return conflicts.length > 0 ? { ok: false, conflicts } : { ok: true, branch: integration.branch };
    });
  }

  /** Commits what was done in a worktree that no other call uses, or removes it if nothing was, ignored files included. */
  release(name: string): Promise<"committed" | "removed" | "has-ignored-files"> {
    return this.step(async () => {
      const tree = this.at(worktreeKey(name));
      await tree.commit();
      if ((await tree.tip()) !== this.base) return "committed";
      if (await tree.git.run("status", "--porcelain", "--ignored", "--untracked-files=normal"))
        return "has-ignored-files";
      await tree.remove();
      return "removed";
    });
  }

  /** Commits what is in every worktree, and lists the branches that hold work. `onProblem` hears of each that fails. */
  async settle(onProblem: (error: unknown) => Promise<void>): Promise<Branch[]> {
    if (!existsSync(this.folder)) return [];
    return this.step(async () => {
      for (const key of listFolder(this.folder))
        await (key === INTEGRATION ? this.at(key).detach() : this.at(key).commit()).catch(onProblem);
      const merged = new Set(await this.keys(`--merged=${this.at(INTEGRATION).branch}`));
      return (await this.keys(`--no-merged=${this.base}`)).map((key) => ({
        name: this.at(key).branch,
        state: key === INTEGRATION ? "integration" : merged.has(key) ? "merged" : "unmerged",
      }));
    });
  }

  /**
   * Removes each worktree and branch whose work another branch holds too. A run that is not complete keeps those that
   * hold no work yet, since `resume` goes on in them, with what their setup has left there.
   */
  async clean({
    force,
    isComplete,
  }: {
    force: boolean;
    isComplete: boolean;
  }): Promise<{ removed: string[]; kept: string[] }> {
    const result: { removed: string[]; kept: string[] } = { removed: [], kept: [] };
    // The integration branch goes last, since it is what holds the merged ones' work.
    for (const key of (await this.keys()).sort((a, b) => Number(a === INTEGRATION) - Number(b === INTEGRATION))) {
      const tree = this.at(key);
      if (key !== INTEGRATION) await tree.commit().catch((error: unknown) => force || Promise.reject(error));
      const tip = await tree.tip();
      const isSpare = tip === this.origin.baseCommit ? isComplete : await this.isHeldElsewhere(key);
      if (isSpare || force) {
        await writeJson(this.origin.cleanedFile, [
          ...this.cleaned(),
          { key, tip, wasDiscarded: !isSpare } satisfies Cleaned,
        ]);
        await tree.remove();
      }
      result[isSpare || force ? "removed" : "kept"].push(tree.branch);
    }
    if (result.kept.length === 0) await rm(this.folder, { recursive: true, force: true });
    return result;
  }

  private step<T>(work: () => Promise<T>): Promise<T> {
    return this.steps.run(() =>
      this.origin.lock.hold(async () => {
        this.leftoversEnded ??= killJobs([new JobFolder(this.folder)]);
        await this.leftoversEnded;
        return work();
      }),
    );
  }

  private async isHeldElsewhere(key: string): Promise<boolean> {
    const list = [
      "for-each-ref",
      "--format=%(refname)",
      `--contains=${this.at(key).branch}`,
      "refs/heads",
      "refs/remotes",
    ];
    const holders = (await this.git.run(...list)).split("\n").filter(Boolean);
    const isMerged = key !== INTEGRATION && holders.includes(`refs/heads/${this.at(INTEGRATION).branch}`);
    return isMerged || holders.some((ref) => !ref.includes(this.prefix));
  }

  private cleaned(): Cleaned[] {
    return readJson<Cleaned[]>(this.origin.cleanedFile) ?? [];
  }

  private get base(): string {
    if (this.origin.baseCommit) return this.origin.baseCommit;
    throw new GitError("A worktree needs a git repository with a commit. Commit your files, and start a new run.");
  }

  private at(key: string): Checkout {
    return new Checkout(this.git, join(this.folder, key), this.prefix + key);
  }

  private async keys(...filters: string[]): Promise<string[]> {
    const refs = await this.git.try(
      "for-each-ref",
      "--format=%(refname:lstrip=4)",
      ...filters,
      `refs/heads/${this.prefix}`,
    );
    return refs ? refs.split("\n") : [];
  }

  private async checkOut(key: string): Promise<Checkout> {
    const { base } = this;
    const tree = this.at(key);
    if (await tree.open()) return tree;
    await mkdir(this.folder, { recursive: true });
    // Anchored, or ripgrep would apply it to the files inside the worktrees too.
    await writeFile(join(dirname(this.folder), ".gitignore"), "/*\n");
    await tree.create(this.cleaned().findLast((entry) => entry.key === key)?.tip ?? base);
    return tree;
  }
}
