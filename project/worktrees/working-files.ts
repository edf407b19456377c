import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { MODES } from "../changes/contents.js";
import { readJson, writeJson } from "../system/files.js";
import type { Git } from "../workspace/git.js";
import { type Difference, type Entry, stagedEntries, withFilesStaged, writeTree } from "../workspace/trees.js";
import type { WorktreeContents } from "./backup.js";
import type { Checkout } from "./checkout.js";
import type { Dependencies } from "./dependencies.js";
import { findIgnoredWork, type ProvidedFiles } from "./ignored-files.js";
import { findSetupChanges, noLongerIgnored, revertSetupChanges, type SetupStart } from "./setup-changes.js";
import { findSubmoduleWork, type SubmoduleWork } from "./submodules.js";

/**
 * The state of one worktree's folder. It is stored beside the folder and not in the run's records, since it applies to
 * no other copy.
 */
interface FolderState extends ProvidedFiles {
  /** The folder is still being created, so it holds no work. */
  isIncomplete?: true;
  /** How many bundles the records had when this folder was last saved. */
  bundles?: number;
  /** The folder was recreated, and its setup command has not run in it yet. */
  needsSetup?: boolean;
  /** Set while its setup runs. */
  setupStart?: SetupStart;
  setupChanges?: Difference[];
  /** The files and folders that git ignored when its setup ended. */
  setupIgnored?: string[];
  setupSubmodules?: SubmoduleWork;
}

/** The tasks' work in a worktree. */
export interface Work extends WorktreeContents {
  /** Submodules with work that `tree` does not hold. */
  submodules: string[];
  /** Files in which a task's edit cannot be separated from the setup command's. */
  inseparable: string[];
}

/** Separates the tasks' work in a worktree's folder from the setup command's changes and the provided node_modules. */
export class WorkingFiles {
  private readonly checkout: Checkout;
  private readonly stateFile: string;

  constructor(checkout: Checkout) {
    this.checkout = checkout;
    this.stateFile = join(dirname(checkout.path), ".state", `${basename(checkout.path)}.json`);
  }

  get state(): FolderState {
    return readJson<FolderState>(this.stateFile) ?? {};
  }

  update(changes: FolderState): Promise<void> {
    return this.reset({ ...this.state, ...changes });
  }

  reset(state?: FolderState): Promise<void> {
    return state ? writeJson(this.stateFile, state) : rm(this.stateFile, { force: true });
  }

  /** Reads the work, and changes neither HEAD nor the index. */
  async read(base: string): Promise<Work> {
    const { git, branch } = this.checkout;
    const { setupStart, setupChanges = [], setupSubmodules = {} } = this.state;
    const ids = await git.run("rev-parse", "HEAD", "HEAD^{tree}", `refs/heads/${branch}`);
    const [head = "", committed, tip = ""] = ids.split("\n");
    const { tree, submodules, inseparable } = setupStart
      ? { tree: setupStart.tree, submodules: [], inseparable: [] }
      : await this.withStaged(async (staged, entries) => {
          const work = await this.submoduleWork(entries, base);
          return {
            inseparable: await revertSetupChanges(staged, entries, [
              ...setupChanges,
              ...noLongerIgnored(this.checkout.path, entries, this.state),
            ]),
            submodules: Object.keys(work).filter((path) => work[path] !== setupSubmodules[path]),
            tree: await writeTree(staged),
          };
        });
    return { tree, head, tip, isCommitted: tree === committed, submodules, inseparable };
  }

  /** Changes from now until {@link endSetup} are attributed to the setup command. */
  async beginSetup({ tree, head }: WorktreeContents): Promise<void> {
    if (!this.state.setupStart) await this.update({ setupStart: { tree, head, at: Date.now() } });
  }

  /** `inseparable` are files that hold both an earlier setup's change and a task's edit, which this setup must not undo. */
  async endSetup(base: string, inseparable: string[]): Promise<void> {
    const { git } = this.checkout;
    const { setupStart, setupTimes = [] } = this.state;
    if (!setupStart) return;
    for (const path of inseparable)
      await git.try("--literal-pathspecs", "restore", `--source=${setupStart.tree}`, "--", path);
    const found = await this.withStaged(async (staged, entries) => ({
      setupChanges: await findSetupChanges(git, setupStart, await writeTree(staged)),
      setupSubmodules: await this.submoduleWork(entries, base),
      setupIgnored: await staged.list("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"),
    }));
    await this.update({ ...found, setupStart: undefined, setupTimes: [...setupTimes, [setupStart.at, Date.now()]] });
  }

  /** Provides node_modules only once for each folder, so that a task's own install or removal is not undone. */
  async provide(dependencies: Dependencies): Promise<void> {
    if (this.state.dependencies) return;
    const paths = await dependencies.provide(this.checkout.git, this.checkout.path);
    // File timestamps have fractions of a millisecond, so this rounds up.
    await this.update({ dependencies: { paths, at: Date.now() + 1 } });
  }

  findIgnoredWork(): Promise<string | undefined> {
    return findIgnoredWork(this.checkout.git, this.checkout.path, this.state);
  }

  private withStaged<T>(work: (staged: Git, entries: Map<string, Entry>) => Promise<T>): Promise<T> {
    const { git, gitDir } = this.checkout;
    const options = { index: join(gitDir, "index"), excluded: this.state.dependencies?.paths ?? [] };
    return withFilesStaged(git, options, async (staged) => work(staged, await stagedEntries(staged)));
  }

  private submoduleWork(entries: Map<string, Entry>, base: string): Promise<SubmoduleWork> {
    const paths = [...entries].flatMap(([path, { mode }]) => (mode === MODES.submodule ? path : []));
    return findSubmoduleWork(this.checkout.git, { root: this.checkout.path, base, paths });
  }
}
