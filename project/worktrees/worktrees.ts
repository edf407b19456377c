import { existsSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { messageOf } from "../../protocol/errors.js";
import type { Branch } from "../../protocol/runs/run.js";
import { INTEGRATION, WORKING, worktreeKey } from "../../protocol/work/workspaces.js";
import { JobFolder, killJobs } from "../jobs.js";
import { GitError } from "../workspace/git.js";
import { advanceBase, resolveBase } from "./base.js";
import { type CleanOptions, type CleanResult, cleanWorktrees } from "./clean.js";
import { filesWithNewMarkers } from "./conflicts.js";
import { installsDependencies, pathsUnder } from "./dependencies.js";
import { ScratchWorktrees } from "./scratch.js";
import { findUnmergedWork } from "./unmerged.js";
import type { Worktree } from "./worktree.js";
import { WorktreeSet, type WorktreeSetOptions } from "./worktree-set.js";

export type MergeResult = { ok: true; branch: string } | { ok: false; conflicts: string[] };

/** A run's operations on its git worktrees and branches. They never change the user's checkout. */
export class Worktrees {
  readonly folder: string;
  readonly scratch: ScratchWorktrees;
  private readonly options: WorktreeSetOptions;
  private readonly set: WorktreeSet;
  /** Operations run one at a time, since neither merges nor git's bookkeeping of worktrees may overlap. */
  private readonly steps = pLimit(1);
  private leftoversEnded: Promise<void> | undefined;

  constructor(options: WorktreeSetOptions) {
    this.options = options;
    this.set = new WorktreeSet(options);
    this.folder = this.set.location.folder;
    this.scratch = new ScratchWorktrees(this.set, options.root, (work) => this.step(work));
  }

  /** Whether the run has ever had a worktree. This runs no git command. */
  get exist(): boolean {
    return existsSync(this.folder) || existsSync(this.set.records);
  }

  get hasDiscardedWork(): boolean {
    return this.set.hasDiscardedWork;
  }

  placeOf(name: string): { path: string; branch: string } {
    const { path, branch } = this.set.checkoutAt(worktreeKey(name));
    return { path, branch };
  }

  /** The warnings that have come up since the last call. */
  takeWarnings(): string[] {
    return this.set.warnings.splice(0);
  }

  /**
   * Creates the worktree from its base. If an earlier pass created it from "integration" or "working", this brings it
   * up to date.
   */
  create(name: string, { from, pass }: { from?: string; pass: number }): Promise<void> {
    const { set } = this;
    return this.step(async () => {
      await set.restore();
      const tree = set.at(worktreeKey(name));
      const known = tree.backup.read() ?? (tree.checkout.hasFiles ? tree.record : undefined);
      if (known && known.from !== from)
        throw new GitError(`The worktree "${name}" is already cut from another base. Give this one another name.`);
      const isDue = !known || ((from === INTEGRATION || from === WORKING) && known.pass !== pass);
      const context = {
        root: this.options.root,
        runBase: set.runBase,
        integration: set.at(INTEGRATION),
        last: known?.base,
      };
      const base = isDue ? await resolveBase(set.git, from, context) : known.base;
      if (!known && from !== undefined) await tree.backup.update({ base, from, pass });
      await set.checkOut(tree.key);
      if (!known || base === known.base) return;
      await advanceBase(tree, base);
      await tree.backup.update({ base, pass });
      await tree.save();
    });
  }

  /** Recreates the run's branches if they are gone, as in a new clone. */
  async restoreBranches(keys: string[]): Promise<void> {
    if (keys.length === 0 && this.set.isRestored) return;
    await this.step(async () => {
      await this.set.restore();
      for (const tree of keys.map((key) => this.set.at(key))) if (tree.record.snapshot) await tree.restoreBranch();
    });
  }

  /**
   * Recreates each lost worktree whose branch someone has changed, so that its files can be checked. Returns warnings.
   */
  async recreateChanged(): Promise<string[]> {
    const { set } = this;
    const lost = set.keys().filter((key) => {
      const { snapshot, isRemoved } = set.backupAt(key).read() ?? {};
      return key !== INTEGRATION && snapshot && !isRemoved && !set.checkoutAt(key).hasFiles;
    });
    for (const key of lost) {
      const recreate = this.step(async () => {
        await set.restore();
        const tree = set.at(key);
        if ((await tree.checkout.tip()) !== tree.record.snapshot?.tip) await set.checkOut(key);
      });
      // Only a warning here. A call that needs the worktree will fail with the cause.
      await recreate.catch((error: unknown) => set.warnings.push(messageOf(error)));
    }
    return this.takeWarnings();
  }

  /**
   * The files that the setup command had changed, if the worktree was recreated and the command has yet to run again.
   */
  pathsAwaitingSetup(key: string): string[] {
    const { set } = this;
    return set.at(key).files.state.needsSetup ? (set.backupAt(key).read()?.setupPaths ?? []) : [];
  }

  /** Whether a worktree with this key was ever made. */
  has(key: string): boolean {
    return [this.set.records, this.folder].some((folder) => existsSync(join(folder, key)));
  }

  /**
   * Prepares a worktree for a task. `command` is the task's command, if it is a job. If the worktree was recreated,
   * this returns its setup command. The caller must run that between {@link beginSetup} and {@link endSetup}, and then
   * call this again.
   */
  prepare(key: string, command = ""): Promise<string | undefined> {
    return this.withWorktree(key, async ({ files, record }) => {
      const { setup, base, inseparable = [] } = record;
      if (setup && files.state.needsSetup)
        return setup.command.replace(pathsUnder(setup.root), () => this.options.root);
      // Closes a setup that never ended, so that this task's changes are not attributed to it.
      await files.endSetup(base, inseparable);
      if (!installsDependencies(command)) await files.provide(this.set.dependencies);
      return undefined;
    });
  }

  beginSetup(key: string, command: string): Promise<void> {
    return this.withWorktree(key, async (tree) => {
      if (!installsDependencies(command)) await tree.files.provide(this.set.dependencies);
      await tree.files.beginSetup(await tree.save());
      await tree.backup.update({ setup: { command, root: this.options.root } });
    });
  }

  /** With `isDueAgain`, the setup command must run again before the next task. */
  endSetup(key: string, { isDueAgain }: { isDueAgain: boolean }): Promise<void> {
    return this.withWorktree(key, async (tree) => {
      const { files, record } = tree;
      if (!files.state.setupStart) return;
      await files.endSetup(record.base, record.inseparable ?? []);
      await files.update({ needsSetup: isDueAgain });
      if (!isDueAgain) await tree.backup.update({ setupPaths: files.state.setupChanges?.map(({ path }) => path) });
      await tree.save();
    });
  }

  /** Puts a worktree's work into git and the run's records, and leaves its HEAD and index alone. */
  save(key: string): Promise<unknown> {
    return this.withWorktree<unknown>(key, (tree) => (key === INTEGRATION ? tree.saveBranch() : tree.save()));
  }

  /** Saves every existing worktree, for a run that pauses. `onProblem` is called for each failure. */
  async saveAll(onProblem: (error: unknown) => Promise<void>): Promise<void> {
    if (!this.exist) return;
    await this.step(async () => {
      await this.set.repair();
      for (const tree of this.set.location.keys().map((key) => this.set.at(key))) {
        const save = async (): Promise<unknown> =>
          tree.key === INTEGRATION ? tree.saveBranch() : (await tree.open()) && tree.save();
        await save().catch(onProblem);
      }
    }).catch(onProblem);
  }

  /** For each time that the worktree was lost: when it had last been saved, and when it was recreated. */
  gapsOf(key: string): [savedAt: number, remadeAt: number][] {
    return this.set.backupAt(key).read()?.gaps ?? [];
  }

  /** Whether the script gave the worktree a `base` option. */
  hasChosenBase(key: string): boolean {
    return this.set.backupAt(key).read()?.from !== undefined;
  }

  /** All that was changed in the worktree since its base, as a patch. */
  diff(name: string): Promise<string> {
    return this.withWorktree(worktreeKey(name), async (tree) => {
      const work = await tree.commit();
      tree.checkSubmodules();
      const plain = ["--no-color", "--no-ext-diff", "--src-prefix=a/", "--dst-prefix=b/"];
      return this.set.git.run("diff", ...plain, tree.record.base, work.tree, "--");
    });
  }

  /** Checks the integration branch out beforehand, so that the checkout is not counted among the merge's changes. */
  prepareMerge(): Promise<void> {
    return this.withWorktree(INTEGRATION, ({ checkout }) => checkout.attach());
  }

  merge(name: string): Promise<MergeResult> {
    return this.withWorktree(worktreeKey(name), async (tree) => {
      const work = await tree.commit();
      tree.checkSubmodules();
      const marked = await filesWithNewMarkers(tree.checkout.git, tree.record.base, work.tree);
      if (work.unresolved || marked.length > 0)
        return { ok: false, conflicts: [...new Set([...(work.unresolved ?? []), ...marked])] };
      const integration = await this.set.checkOut(INTEGRATION);
      await integration.checkout.attach();
      const conflicts = await integration.checkout.merge(tree.checkout.branch, `Merge ${name}`, "--no-ff");
      await integration.saveBranch();
      return conflicts.length > 0 ? { ok: false, conflicts } : { ok: true, branch: integration.checkout.branch };
    });
  }

  /**
   * Commits the work in a worktree that only one call used. Removes the worktree if it has no changes, not even to
   * ignored files.
   */
  release(key: string): Promise<"committed" | "removed" | "on-no-branch"> {
    return this.withWorktree(key, async (tree) => {
      await tree.commitAll();
      if ((await tree.checkout.tip()) !== tree.record.base) return "committed";
      if (await tree.findOnlyCopy()) return "on-no-branch";
      await tree.remove();
      return "removed";
    });
  }

  /**
   * Commits the work in every worktree, and lists the branches that hold work. `onProblem` is called for each failure.
   */
  async settle(onProblem: (error: unknown) => Promise<void>): Promise<Branch[]> {
    const { set } = this;
    if (!this.exist) return [];
    return this.step(async () => {
      await set.restore().catch(onProblem);
      await this.scratch.removeAll().catch(onProblem);
      for (const key of set.keys()) await set.settle(key).catch(onProblem);
      await set.dependencies.release();
      await set.location.removeIfEmpty();
      const merged = await set.branches(`--merged=${set.checkoutAt(INTEGRATION).branch}`);
      return [...(await set.branches(`--no-merged=${set.runBase}`))]
        .filter(([key, tip]) => tip !== set.at(key).record.base)
        .map(([key]) => ({
          name: set.checkoutAt(key).branch,
          state: key === INTEGRATION ? "integration" : merged.has(key) ? "merged" : "unmerged",
        }));
    });
  }

  clean(options: CleanOptions): Promise<CleanResult> {
    return this.step(() => cleanWorktrees(this.set, options));
  }

  /** Says why the run's worktrees, branches or backups are still needed, if they are. It changes nothing. */
  findUnmergedWork(): Promise<string | undefined> {
    return findUnmergedWork(this.set);
  }

  /** Like {@link clean}, for a run that will never be resumed. If it keeps nothing, no folder or ref of the run is left. */
  async removeAll(): Promise<CleanResult> {
    const { set } = this;
    if (!(await set.hasAny())) return { removed: [], kept: {} };
    return this.step(async () => {
      await this.scratch.removeAll();
      const result = await cleanWorktrees(set, { force: false, isComplete: true });
      if (Object.keys(result.kept).length === 0) await set.removeSnapshotRefs();
      return result;
    });
  }

  private withWorktree<T>(key: string, work: (tree: Worktree) => Promise<T>): Promise<T> {
    return this.step(async () => {
      await this.set.restore();
      return work(await this.set.checkOut(key));
    });
  }

  private step<T>(work: () => Promise<T>): Promise<T> {
    return this.steps(() =>
      this.options.lock.hold(async () => {
        this.leftoversEnded ??= killJobs([new JobFolder(this.folder)]);
        await this.leftoversEnded;
        return work();
      }),
    );
  }
}
