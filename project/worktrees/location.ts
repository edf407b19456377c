import { existsSync } from "node:fs";
import { rm, rmdir, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { digest } from "../../protocol/digest.js";
import { defaultHome, isInside, stepflowHome } from "../paths.js";
import { listFolder, readJson, writeJson } from "../system/files.js";
import { lastingFolderId, makePrivateFolder } from "../system/folders.js";

/** The run that a set of worktrees belongs to. */
export interface WorktreeOwner {
  root: string;
  runId: string;
  /** The run's folder. */
  records: string;
  /** The run is in a fleet, so several machines use the worktrees. */
  isShared: boolean;
}

/** Where the worktrees were put, and for which project. */
interface Recorded {
  folder: string;
  root: string;
  rootId: string;
}

/**
 * Holds the worktrees of every project. By default it is not under ~/.stepcode, because common packages refuse a path
 * with a hidden folder in it: there, Express's `res.sendFile` answers 404 for a project's own files.
 */
export function worktreesHome(): string {
  return stepflowHome() === defaultHome() ? join(homedir(), "stepflow-work") : stepflowHome("projects");
}

/** A worktree's key has no dot, unlike the names of the files beside it. */
export function isKey(name: string): boolean {
  return !name.includes(".");
}

/** The folder of one run's worktrees. Names in it that begin with a dot are stepflow's own files. */
export class Location {
  readonly folder: string;
  private readonly owner: WorktreeOwner;
  private readonly file: string;
  private readonly rootId: string;

  constructor(owner: WorktreeOwner) {
    this.owner = owner;
    this.file = join(owner.records, "worktrees", "location.json");
    this.rootId = lastingFolderId(owner.root);
    this.folder = this.choose();
  }

  /** The keys of the worktrees that are there. */
  keys(): string[] {
    return listFolder(this.folder).filter(isKey);
  }

  /** A warning if the worktrees are inside the project, where tools such as test runners can find them. */
  get warning(): string | undefined {
    const { root, isShared } = this.owner;
    if (!isInside(root, this.folder)) return undefined;
    const cause = isShared
      ? "a fleet's machines share no other folder"
      : isInside(worktreesHome(), this.folder)
        ? `${worktreesHome()} is inside it`
        : "that is where this run began them";
    return `The worktrees are inside the project, because ${cause}. Exclude ${dirname(this.folder)} from your test runner. A package that a worktree lacks may be loaded from the checkout's node_modules.`;
  }

  /** Makes the folder, and records that it is this project's. */
  async claim(): Promise<void> {
    const { folder, rootId } = this;
    const { root } = this.owner;
    await writeJson(this.file, { folder, root, rootId } satisfies Recorded);
    makePrivateFolder(folder);
    // The pattern is anchored, or ripgrep would apply it to the files inside the worktrees too.
    await writeFile(join(dirname(folder), ".gitignore"), "/*\n");
  }

  /** Removes the folder if no worktree is left in it, and then the folders above it that held nothing else. */
  async removeIfEmpty(): Promise<void> {
    if (listFolder(this.folder).some((name) => !name.startsWith("."))) return;
    await rm(this.folder, { recursive: true, force: true });
    const parent = dirname(this.folder);
    if (listFolder(parent).join() === ".gitignore") await rm(join(parent, ".gitignore"), { force: true });
    for (const folder of [parent, dirname(parent), dirname(dirname(parent))])
      await rmdir(folder).catch(() => undefined);
  }

  private choose(): string {
    const { root, runId, isShared } = this.owner;
    // Record format 1 kept every run's worktrees here.
    const inProject = join(root, ".stepcode", "workflows", "worktrees", runId);
    if (isShared || existsSync(inProject)) return inProject;
    const recorded = readJson<Recorded>(this.file);
    const isRenamed = recorded?.rootId === this.rootId && !existsSync(join(recorded.root, ".git"));
    if (recorded && (recorded.root === root || isRenamed) && existsSync(recorded.folder)) return recorded.folder;
    const name = basename(root)
      .replace(/[^\w.-]+/g, "-")
      .slice(0, 40);
    // The folder id distinguishes this project from an earlier one at the same path, which may still exist under
    // another name.
    return join(worktreesHome(), `${name}-${digest(`${root}\0${this.rootId}`, 8)}`, "worktrees", runId);
  }
}
