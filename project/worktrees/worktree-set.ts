import { existsSync } from "node:fs";
import { join } from "node:path";
import { INTEGRATION } from "../../protocol/work/workspaces.js";
import { JOB_VARIABLE } from "../jobs.js";
import { listFolder, readJson, writeJson } from "../system/files.js";
import type { Lock } from "../system/lock.js";
import { Git, GitError } from "../workspace/git.js";
import { Backup } from "./backup.js";
import { Checkout } from "./checkout.js";
import { Dependencies } from "./dependencies.js";
import { repairLinks } from "./links.js";
import { isKey, Location, type WorktreeOwner } from "./location.js";
import { installGitWrapper } from "./stash.js";
import { Worktree } from "./worktree.js";

export interface WorktreeSetOptions extends WorktreeOwner {
  baseCommit?: string;
  cleanedFile: string;
  /** The branches that the journal's results name. */
  createdBranches: () => string[];
  /** Serializes worktree operations among a fleet's workers. */
  lock: Lock;
}

/** A branch that `clean` has removed. A later pass recreates it from `tip`, unless its work was discarded. */
interface Cleaned {
  key: string;
  tip?: string;
  wasDiscarded: boolean;
}

/** Finds one run's worktrees in their folder, the repository and the records, and recreates whatever is missing. */
export class WorktreeSet {
  readonly location: Location;
  readonly git: Git;
  readonly dependencies: Dependencies;
  /** The folder of the worktrees' records. */
  readonly records: string;
  /** What the name of each branch begins with. */
  readonly prefix: string;
  readonly warnings: string[] = [];
  isRestored = false;
  private readonly options: WorktreeSetOptions;
  private readonly snapshotPrefix: string;
  private registry = "";
  private createdEarlier: Set<string> | undefined;

  constructor(options: WorktreeSetOptions) {
    this.options = options;
    this.location = new Location(options);
    this.records = join(options.records, "worktrees");
    this.prefix = `stepflow/${options.runId}/`;
    // With refs/stepflow/<run>/<key>, git would confuse a snapshot's ref with the branch stepflow/<run>/<key>.
    this.snapshotPrefix = `refs/stepflow-snapshots/${options.runId}/`;
    // Git processes are marked like a job's, so that the next worker can find and kill any that outlive this one.
    this.git = new Git(options.root, { [JOB_VARIABLE]: this.location.folder });
    this.dependencies = new Dependencies(options.root, this.location.folder, this.warn);
  }

  get runBase(): string {
    if (this.options.baseCommit) return this.options.baseCommit;
    throw new GitError("A worktree needs a git repository with a commit. Commit your files, and start a new run.");
  }

  /** The keys of the worktrees that have a folder or a record. */
  keys(): string[] {
    return [...new Set([...listFolder(this.records).filter(isKey), ...this.location.keys()])];
  }

  /** The commit of each of the run's branches, by its key. `filters` are those of `git for-each-ref`. */
  async branches(...filters: string[]): Promise<Map<string, string>> {
    const format = "--format=%(refname:lstrip=4) %(objectname)";
    const refs = await this.git.try("for-each-ref", format, ...filters, `refs/heads/${this.prefix}`);
    return new Map(refs ? refs.split("\n").map((line) => line.split(" ") as [string, string]) : []);
  }

  /** Whether anything is left of any worktree. In record format 1, that may be a branch alone. */
  async hasAny(): Promise<boolean> {
    if (existsSync(this.location.folder) || existsSync(this.records)) return true;
    return this.options.baseCommit !== undefined && (await this.branches()).size > 0;
  }

  async removeSnapshotRefs(): Promise<void> {
    const commands = await this.git.run("for-each-ref", "--format=delete %(refname)", this.snapshotPrefix);
    await this.git.pipe(commands, "update-ref", "--stdin");
  }

  checkoutAt(key: string): Checkout {
    return new Checkout(this.git, join(this.location.folder, key), this.prefix + key);
  }

  backupAt(key: string): Backup {
    return new Backup(this.git, {
      folder: join(this.records, key),
      ref: this.snapshotPrefix + key,
      runBase: this.runBase,
      buildsOn: key === INTEGRATION ? undefined : this.backupAt(INTEGRATION),
    });
  }

  /** Call {@link repair} first. */
  at(key: string): Worktree {
    const { git: repository, registry, runBase, warn } = this;
    const [checkout, backup] = [this.checkoutAt(key), this.backupAt(key)];
    return new Worktree({ key, checkout, backup, repository, registry, runBase, warn });
  }

  /** Makes sure, once, that the worktrees are this repository's, and not those of the project that it was copied from. */
  async repair(): Promise<void> {
    if (this.registry) return;
    const registry = await this.git.pathOf("worktrees");
    await repairLinks(this.git, this.location.folder, registry);
    this.registry = registry;
  }

  /** Makes sure, once, that the worktrees have a folder and the repository has their branches. */
  async restore(): Promise<void> {
    if (this.isRestored) return;
    const { location } = this;
    const integration = this.backupAt(INTEGRATION);
    await this.repair();
    await this.makeFolder();
    if (location.warning) this.warn(location.warning);
    const branches = await this.branches();
    // The integration branch goes first, since the others' bundles build on it.
    for (const key of new Set([...(integration.read() ? [INTEGRATION] : []), ...this.keys()])) {
      const tree = this.at(key);
      const { snapshot, isRemoved } = tree.record;
      if (snapshot && !isRemoved && branches.get(key) !== snapshot.tip) await tree.restoreBranch();
    }
    this.isRestored = true;
  }

  /** Returns the worktree, and creates it if its folder is missing. */
  async checkOut(key: string): Promise<Worktree> {
    const tree = this.at(key);
    if (await tree.open()) return tree;
    if (!tree.backup.read()) await this.recoverUnrecorded(tree);
    if (!existsSync(this.location.folder)) await this.makeFolder();
    await tree.create();
    return tree;
  }

  /** Brings a worktree's branch up to date with its work, and throws if some of that cannot be committed. */
  async settle(key: string): Promise<void> {
    const tree = this.at(key);
    const isOpen = await tree.open();
    if (key === INTEGRATION) {
      if (isOpen) await tree.checkout.detach();
      await tree.saveBranch();
    } else if (isOpen || tree.hasUncommittedWork) {
      await (await this.checkOut(key)).commitAll();
    }
  }

  cleaned(): Cleaned[] {
    return readJson<Cleaned[]>(this.options.cleanedFile) ?? [];
  }

  get hasDiscardedWork(): boolean {
    return this.cleaned().some(({ wasDiscarded }) => wasDiscarded);
  }

  noteCleaned(entry: Cleaned): Promise<void> {
    return writeJson(this.options.cleanedFile, [...this.cleaned(), entry]);
  }

  private readonly warn = (text: string): void => void this.warnings.push(text);

  private async makeFolder(): Promise<void> {
    await this.location.claim();
    await installGitWrapper(this.location.folder);
  }

  /**
   * Record format 1 kept a worktree's work only in its folder and on its branch. If those are gone, the worktree must
   * not silently start empty.
   */
  private async recoverUnrecorded({ key, checkout }: Worktree): Promise<void> {
    const { branch, path } = checkout;
    const cleanedTip = this.cleaned().findLast((entry) => entry.key === key)?.tip;
    const tip = await checkout.tip();
    if (cleanedTip && !tip) await this.git.run("branch", branch, cleanedTip);
    this.createdEarlier ??= new Set(this.options.createdBranches());
    if (cleanedTip || !this.createdEarlier.has(branch)) return;
    const cause = `${path} is gone, and the older stepflow that made it kept no copy`;
    if (!tip) throw new GitError(`${cause}. Fetch its branch, ${branch}, or start a new run.`);
    if (key !== INTEGRATION) this.warn(`${cause}. It is made again from its branch, without any uncommitted work.`);
  }
}
