import { join } from "node:path";
import { INTEGRATION, WORKING } from "../../protocol/work/workspaces.js";
import { listFolder } from "../system/files.js";
import { resolveBase } from "./base.js";
import { Checkout } from "./checkout.js";
import { installsDependencies } from "./dependencies.js";
import type { WorktreeSet } from "./worktree-set.js";

/** The dot keeps the folder from being taken for one of the worktrees that hold work. */
const PREFIX = "scratch.";

export function isScratch(name: string): boolean {
  return name.startsWith(PREFIX);
}

/** Worktrees that serve one command each. They have no branch and no backup, and what is done in them is discarded. */
export class ScratchWorktrees {
  private readonly set: WorktreeSet;
  private readonly root: string;
  private readonly step: <T>(work: () => Promise<T>) => Promise<T>;

  /** `step` keeps each operation apart from the others on the run's worktrees. */
  constructor(set: WorktreeSet, root: string, step: ScratchWorktrees["step"]) {
    this.set = set;
    this.root = root;
    this.step = step;
  }

  pathOf(task: string): string {
    return join(this.set.location.folder, PREFIX + task);
  }

  /** Replaces any that the task had. */
  create(task: string, { base = WORKING, command }: { base?: string; command: string }): Promise<void> {
    const { set, root } = this;
    return this.step(async () => {
      await set.restore();
      const commit = await resolveBase(set.git, base, { root, runBase: set.runBase, integration: set.at(INTEGRATION) });
      const checkout = new Checkout(set.git, this.pathOf(task), commit);
      await checkout.create();
      if (!installsDependencies(command)) await set.dependencies.provide(checkout.git, checkout.path);
    });
  }

  remove(task: string): Promise<void> {
    return this.step(() => this.removeFolder(PREFIX + task));
  }

  /** The caller is within a step. */
  async removeAll(): Promise<void> {
    for (const name of listFolder(this.set.location.folder)) if (isScratch(name)) await this.removeFolder(name);
  }

  private removeFolder(name: string): Promise<void> {
    return new Checkout(this.set.git, join(this.set.location.folder, name), "").removeFiles();
  }
}
