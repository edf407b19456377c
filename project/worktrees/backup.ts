import { chmod, open } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../protocol/errors.js";
import { PRIVATE_FILE, readJson, writeJson } from "../system/files.js";
import { makePrivateFolder } from "../system/folders.js";
import { type Git, GitError } from "../workspace/git.js";
import { commitTree } from "../workspace/trees.js";

/** A worktree at one moment. */
export interface WorktreeContents {
  /** The git tree of its files, without the changes made by its setup command. */
  tree: string;
  head: string;
  /** The commit of its branch, which is `head` unless a task has left the branch. */
  tip: string;
  /** `tree` is the tree of `head`. */
  isCommitted: boolean;
}

/** What the run's records say of one worktree. */
export interface WorktreeRecord {
  /** The commit that the worktree was created from. */
  base: string;
  /** The `base` option that gave that commit. */
  from?: string;
  /** The pass in which that option was last resolved. */
  pass?: number;
  /** The last saved state. `commit` has these contents, and descends from every earlier snapshot. */
  snapshot?: WorktreeContents & { commit: string };
  bundles: number;
  savedAt?: number;
  /** `root` is where the project was at the time, since the command may contain that path. */
  setup?: { command: string; root: string };
  /** The files that its setup has changed. */
  setupPaths?: string[];
  /** Files in which a task's edit cannot be separated from the setup command's. */
  inseparable?: string[];
  /** Submodules with work that the snapshot does not hold. */
  submodules?: string[];
  /** Submodules whose work was lost with the worktree's folder. */
  lostSubmodules?: string[];
  /** For each time that the worktree was lost: when it had last been saved, and when it was recreated. */
  gaps?: [savedAt: number, remadeAt: number][];
  /** stepflow removed the worktree and its branch on purpose, so they are recreated only for a call that needs them. */
  isRemoved?: true;
}

interface BackupLocation {
  /** The folder of the worktree's record and bundles. */
  folder: string;
  /** The private ref that keeps its snapshots in the repository. */
  ref: string;
  /** The run's base commit, which is all that the bundles need from the repository. */
  runBase: string;
  /** A backup whose commits these bundles leave out. */
  buildsOn?: Backup;
}

/** One worktree's snapshots, in the repository and as incremental git bundles in the run's records. */
export class Backup {
  private readonly git: Git;
  private readonly location: BackupLocation;

  constructor(git: Git, location: BackupLocation) {
    this.git = git;
    this.location = location;
  }

  read(): WorktreeRecord | undefined {
    return readJson<WorktreeRecord>(join(this.location.folder, "worktree.json"));
  }

  update(changes: Partial<WorktreeRecord>): Promise<void> {
    const record = { base: this.location.runBase, bundles: 0, ...this.read(), ...changes };
    return writeJson(join(this.location.folder, "worktree.json"), record);
  }

  /** Bundles what is new in `contents`, and gives the changes to make to the record. */
  async bundle(contents: WorktreeContents): Promise<Partial<WorktreeRecord>> {
    const { git } = this;
    const { ref, runBase, buildsOn, folder } = this.location;
    const { snapshot: last, bundles = 0, base = runBase } = this.read() ?? {};
    const { tree, head, tip, isCommitted } = contents;
    if (last?.tree === tree && last.head === head && last.tip === tip) return {};
    if (!last && isCommitted && head === runBase && tip === runBase) return { snapshot: { ...contents, commit: head } };
    await this.load();
    // The message keeps this commit distinct from another worktree's identical snapshot, which would leave nothing to
    // bundle.
    const commit = await commitTree(git, tree, [last?.commit ?? base, head, tip, base], `Snapshot for ${ref}`);
    await git.run("update-ref", ref, commit);
    const known = [runBase, last?.commit, buildsOn?.read()?.snapshot?.commit].flatMap((id) => (id ? `^${id}` : []));
    const path = this.bundlePath(bundles + 1);
    makePrivateFolder(folder);
    await git.run("bundle", "create", "--quiet", path, ref, ...known);
    await chmod(path, PRIVATE_FILE);
    const file = await open(path);
    await file.sync().finally(() => file.close());
    return { snapshot: { ...contents, commit }, bundles: bundles + 1 };
  }

  /** Imports the snapshots into the repository if it lacks them, and returns whether it did. */
  async load(): Promise<boolean> {
    const { git } = this;
    const { ref, runBase, buildsOn } = this.location;
    const { snapshot, bundles = 0 } = this.read() ?? {};
    await buildsOn?.load();
    if (await git.commitOf(snapshot?.commit ?? runBase)) return false;
    if (!(await git.commitOf(runBase)))
      throw new GitError(`This repository lacks the commit ${runBase}, at which the run began. Fetch it, and resume.`);
    // Git accepts a bundle only if its prerequisite commits are reachable from a ref.
    await git.run("update-ref", ref, runBase);
    for (let number = 1; number <= bundles; number++) {
      const path = this.bundlePath(number);
      const heads = await git.run("bundle", "unbundle", path).catch((error: unknown) => {
        if (!(error instanceof GitError)) throw error;
        throw new GitError(`A worktree's work cannot be restored from ${path}: ${messageOf(error)}`);
      });
      await git.run("update-ref", ref, heads.slice(0, heads.indexOf(" ")));
    }
    return true;
  }

  /** Deletes the ref, so that git can prune the snapshots. The bundles stay in the records. */
  async unload(): Promise<void> {
    await this.git.run("update-ref", "-d", this.location.ref);
    await this.update({ isRemoved: true });
  }

  private bundlePath(number: number): string {
    return join(this.location.folder, `${number}.bundle`);
  }
}
