import { rename } from "node:fs/promises";
import { INTEGRATION } from "../../protocol/work/workspaces.js";
import { type Git, GitError } from "../workspace/git.js";
import type { Backup, WorktreeRecord } from "./backup.js";
import type { Checkout } from "./checkout.js";
import { unresolvedFiles } from "./conflicts.js";
import { enableOwnStash, hasStashedChanges } from "./stash.js";
import { describeSubmoduleWork } from "./submodules.js";
import { type Work, WorkingFiles } from "./working-files.js";

interface Parts {
  key: string;
  checkout: Checkout;
  backup: Backup;
  repository: Git;
  /** The repository's `.git/worktrees` folder. */
  registry: string;
  runBase: string;
  warn: (text: string) => void;
}

/**
 * One worktree of a run. Keeps its folder, its branch and its backup consistent. The caller holds the run's lock on
 * worktrees.
 */
export class Worktree {
  readonly key: string;
  readonly checkout: Checkout;
  readonly backup: Backup;
  readonly files: WorkingFiles;
  private readonly parts: Parts;

  constructor(parts: Parts) {
    this.parts = parts;
    this.key = parts.key;
    this.checkout = parts.checkout;
    this.backup = parts.backup;
    this.files = new WorkingFiles(parts.checkout);
  }

  get record(): WorktreeRecord {
    return this.backup.read() ?? { base: this.parts.runBase, bundles: 0 };
  }

  /** Whether its last snapshot has work that its branch did not have. */
  get hasUncommittedWork(): boolean {
    const { snapshot, isRemoved } = this.record;
    return !isRemoved && snapshot !== undefined && (!snapshot.isCommitted || snapshot.head !== snapshot.tip);
  }

  /** Recreates the branch if it is gone, or is older than the run's records. */
  async restoreBranch(): Promise<void> {
    const { repository } = this.parts;
    const wasBehind = await this.backup.load();
    const { snapshot, base } = this.record;
    const [saved, tip] = [snapshot?.tip ?? base, await this.checkout.tip()];
    if (tip && !(wasBehind && (await repository.isAncestor(tip, saved)))) return;
    await repository.run("update-ref", `refs/heads/${this.checkout.branch}`, saved);
  }

  /** Prepares the folder for use. Returns false if it is missing, incomplete or older than the run's records. */
  async open(): Promise<boolean> {
    const { checkout } = this;
    const { isIncomplete, bundles = 0 } = this.files.state;
    if (!checkout.hasFiles || isIncomplete) return false;
    if (bundles < this.record.bundles) {
      const aside = `${checkout.path}.${Date.now()}`;
      await rename(checkout.path, aside);
      this.parts.warn(`The run has gone on elsewhere since ${checkout.path} was last used. That is now ${aside}`);
      return false;
    }
    if (this.record.snapshot && !(await checkout.tip())) await this.restoreBranch();
    if (!(await checkout.open(this.parts.registry))) return false;
    await enableOwnStash(checkout.gitDir);
    return true;
  }

  /** Creates the folder, with the work that was last saved. */
  async create(): Promise<void> {
    const { checkout, backup, files } = this;
    const {
      snapshot,
      savedAt,
      bundles,
      setup,
      gaps = [],
      submodules = [],
      lostSubmodules = [],
      isRemoved,
    } = this.record;
    await files.reset({ isIncomplete: true });
    await this.restoreBranch();
    await checkout.create();
    if (snapshot && (await checkout.apply(snapshot)) === "superseded") {
      this.parts.warn(
        `${checkout.branch} has newer commits to the same files as its saved work, so it is taken as it is. To compare: git diff ${snapshot.commit} ${checkout.branch}`,
      );
    }
    await enableOwnStash(checkout.gitDir);
    const wasLost = savedAt !== undefined && !isRemoved && this.key !== INTEGRATION;
    await backup.update({
      isRemoved: undefined,
      ...(wasLost && { gaps: [...gaps, [savedAt, Date.now()]], lostSubmodules: [...lostSubmodules, ...submodules] }),
    });
    await files.reset({ bundles, needsSetup: setup !== undefined });
    await (this.key === INTEGRATION ? this.saveBranch() : this.save());
    if (wasLost)
      this.parts.warn(
        "A worktree was gone, and is made again from the run's records. Those hold no file that git ignores.",
      );
  }

  /** Puts its work into git and the run's records. */
  async save(): Promise<Work> {
    const { path, gitDir } = this.checkout;
    const { warn } = this.parts;
    const savedAt = Date.now();
    const work = await this.files.read(this.record.base);
    const { submodules, inseparable, ...contents } = work;
    const { setupStart, needsSetup } = this.files.state;
    await this.write({
      ...(await this.backup.bundle(contents)),
      savedAt,
      submodules,
      lostSubmodules: this.record.lostSubmodules?.filter((lost) => !submodules.includes(lost)),
      // Until the setup command has finished, the recorded list stays valid.
      ...(!setupStart && !needsSetup && { inseparable: this.stillInseparable(work) }),
    });
    if (submodules.length > 0) warn(describeSubmoduleWork(path, submodules));
    if (inseparable.length > 0)
      warn(`A task edited what setup wrote in ${inseparable.join(", ")}, so there setup's change counts as work too.`);
    if (hasStashedChanges(gitDir)) warn(`${path} has stashed changes, which are neither saved nor merged.`);
    return work;
  }

  /** Saves only the branch. The integration worktree has no other state that matters. */
  async saveBranch(): Promise<void> {
    const tip = await this.checkout.tip();
    if (tip === undefined) return;
    const tree = await this.parts.repository.idOf(`${tip}^{tree}`);
    await this.write(await this.backup.bundle({ tree, head: tip, tip, isCommitted: true }));
  }

  /** Saves its work and commits it to its branch. It commits nothing while a merge or a rebase in it has `unresolved` files. */
  async commit(): Promise<Work & { unresolved?: string[] }> {
    const { checkout } = this;
    const work = await this.save();
    const { gitDir, git } = checkout;
    const unresolved = await unresolvedFiles(git, { gitDir, base: this.record.base, tree: work.tree });
    if (unresolved) return { ...work, unresolved };
    await checkout.commit(work);
    await this.saveBranch();
    return work;
  }

  /** Commits, and throws if some of the work could not be committed. */
  async commitAll(): Promise<void> {
    const { unresolved } = await this.commit();
    this.checkSubmodules();
    if (unresolved) {
      throw new GitError(
        `${this.checkout.path} is in the middle of a merge or a rebase (${unresolved.join(", ")}). Finish or abort that.`,
      );
    }
  }

  /** Throws if a submodule has, or had, work that the branch lacks. */
  checkSubmodules(): void {
    const { submodules = [], lostSubmodules = [] } = this.record;
    if (submodules.length > 0) throw new GitError(describeSubmoduleWork(this.checkout.path, submodules));
    if (lostSubmodules.length > 0) {
      throw new GitError(
        `The work inside the submodule ${lostSubmodules.join(", ")} was lost with the folder ${this.checkout.path}. Resume with --rerun for the task that did it.`,
      );
    }
  }

  /**
   * Describes work that exists only in the folder, such as a stash or ignored files. {@link commitAll} reports
   * submodules.
   */
  async findOnlyCopy(): Promise<string | undefined> {
    const { gitDir, path } = this.checkout;
    if (hasStashedChanges(gitDir)) return `${path} has stashed changes.`;
    const file = await this.files.findIgnoredWork();
    return file && `${path} has files that a task made and git ignores, such as ${file}.`;
  }

  async remove(): Promise<void> {
    await this.backup.unload();
    await this.checkout.remove();
    await this.files.reset();
  }

  /**
   * In a recreated worktree, the second run of the setup command leaves inseparable files alone, so only the record
   * still lists them.
   */
  private stillInseparable({ inseparable }: Work): string[] {
    const { inseparable: earlier = [], gaps } = this.record;
    return gaps ? [...new Set([...earlier, ...inseparable])] : inseparable;
  }

  /**
   * Updates the folder's bundle count first, so that a crash never leaves the folder looking older than the records.
   */
  private async write(changes: Partial<WorktreeRecord>): Promise<void> {
    if (changes.bundles !== undefined && this.checkout.hasFiles) await this.files.update({ bundles: changes.bundles });
    if (Object.keys(changes).length > 0) await this.backup.update(changes);
  }
}
