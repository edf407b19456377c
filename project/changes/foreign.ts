import { dirname, join, relative } from "node:path";
import { ANY_FILE, CHECKOUT, type ChangeSet, callOf, type FileVersion } from "../../protocol/work/changes.js";
import { isInside } from "../paths.js";
import type { ChangeLog } from "./change-log.js";
import type { ChangeHistory } from "./history.js";

/** The last change log positions at which a file, or anything in a folder, was changed. */
interface Touches {
  own: number;
  foreign: number;
  /**
   * The baseline's position, if the file already differed from the commit then. It may have changed at any earlier
   * time.
   */
  unknown: number;
  isFolder: boolean;
  isTracked: boolean;
}

/**
 * Separates external changes from those that the run's calls made. Changes by a call that the script no longer makes
 * count as external.
 */
export class ForeignChanges {
  private readonly log: ChangeLog;
  private readonly history: ChangeHistory;
  private readonly calls: Set<string>;
  /** By real path. */
  private readonly touches = new Map<string, Touches>();
  private readonly roots = new Map<string, string>();
  /** By real path, the calls that have changed the file. */
  private readonly writers = new Map<string, Set<string>>();
  /** By real path, the version before the run's first change. Only for files that git tracks or a file tool edited. */
  private readonly originals = new Map<string, FileVersion>();
  private readonly reversals = new Map<string, string[]>();
  private lastForeign = 0;

  constructor(log: ChangeLog, calls: Set<string>) {
    this.log = log;
    this.history = log.read();
    this.calls = calls;
    for (const [workspace, { baseline }] of this.history.workspaces)
      for (const path of baseline?.paths ?? []) this.touch(workspace, path, { unknown: baseline?.position });
    for (const set of this.history.sets) {
      const { workspace, position, by } = set;
      const isForeign = this.isForeign(set);
      if (isForeign) this.lastForeign = position;
      for (const { path, before, isTracked } of set.files) {
        const tracking = isTracked || by.length > 0 ? { isTracked: true } : {};
        this.touch(workspace, path, { [isForeign ? "foreign" : "own"]: position, ...tracking });
        const real = join(this.rootOf(workspace), path);
        if (!isForeign && (set.isEdit || isTracked) && !this.originals.has(real)) this.originals.set(real, before);
        for (const { task } of by) this.writers.set(real, (this.writers.get(real) ?? new Set()).add(callOf(task)));
      }
    }
  }

  rootOf(workspace: string): string {
    const root = this.roots.get(workspace) ?? this.log.rootOf(workspace);
    this.roots.set(workspace, root);
    return root;
  }

  /** The real paths of the files with a net external change since `position`, at which `call` saw them. */
  since(position: number, workspace: string, call: string): string[] {
    if (this.lastForeign <= position) return [];
    const changed = this.history.changedSince(position, workspace, call, (set) => this.isForeign(set));
    return changed.map((path) => join(this.rootOf(workspace), path)).filter((real) => !this.isExcluded(real));
  }

  /** The real paths of the files that the run had changed, and that someone else has put back, as `git stash` does. */
  takenBack(workspace: string): string[] {
    const paths =
      this.reversals.get(workspace) ??
      [...this.history.of(workspace).files].flatMap(([path, version]) => {
        const real = join(this.rootOf(workspace), path);
        const { own = 0, foreign = 0 } = this.touches.get(real) ?? {};
        return foreign > own && this.originals.get(real) === version && !this.isExcluded(real) ? real : [];
      });
    this.reversals.set(workspace, paths);
    return paths;
  }

  /** Whether git tracks the file or the run has written it. True for a file of which the log says nothing. */
  isProjectFile(real: string): boolean {
    return this.touches.get(real)?.isTracked ?? true;
  }

  isWrittenBy(real: string, call: string): boolean {
    return this.writers.get(real)?.has(call) ?? false;
  }

  /** Whether all of the call's edits, and all of its changes to tracked files, have been reverted. */
  isAllTakenBack(call: string, workspace: string): boolean {
    const gone = new Set(this.takenBack(workspace));
    return [...this.originals.keys()].every((real) => gone.has(real) || !this.isWrittenBy(real, call));
  }

  isWrittenByAnotherCall(real: string, call: string): boolean {
    return [...(this.writers.get(real) ?? [])].some((writer) => writer !== call);
  }

  /** Whether the log holds every change to the workspace since the position. It does not if no version was taken after it. */
  isCompleteSince(position: number, workspace: string): boolean {
    return this.history.of(workspace).lastCommand > position;
  }

  /** Whether the log has anything that could count as an external change since the position. */
  hasAnySince(position: number, workspace: string): boolean {
    return this.lastForeign > position || (this.history.of(workspace).baseline?.position ?? 0) > position;
  }

  /**
   * For a path that is known to differ from how it was at `position`: whether the change is external, or `undefined` if
   * the log has no change to it.
   */
  isChangedByOthers(real: string, position: number, workspace: string): boolean | undefined {
    if (this.isExcluded(real)) return false;
    const { own = 0, foreign = 0, unknown = 0, isFolder = false } = this.touches.get(real) ?? {};
    if (own > position) return !isFolder && foreign > own;
    if (Math.max(foreign, unknown) > position) return true;
    const unnamed = this.touches.get(`${this.rootOf(workspace)}/${ANY_FILE}`);
    return unnamed && unnamed.foreign > Math.max(position, unnamed.own) ? true : undefined;
  }

  private isExcluded(real: string): boolean {
    const root = this.rootOf(CHECKOUT);
    const path = relative(root, real);
    return isInside(root, real) && (path === ".stepcode" || this.log.isExcluded(CHECKOUT, path));
  }

  private isForeign({ by }: ChangeSet): boolean {
    return !by.some(({ task }) => this.calls.has(callOf(task)));
  }

  private touch(workspace: string, path: string, facts: Partial<Touches>): void {
    const root = this.rootOf(workspace);
    const none = { own: 0, foreign: 0, unknown: 0, isTracked: false };
    for (let at = path, isFolder = false; ; at = dirname(at), isFolder = true) {
      const real = isFolder ? join(root, at) : `${root}/${at}`;
      this.touches.set(real, { ...none, ...this.touches.get(real), ...facts, isFolder });
      if (isFolder && at === ".") return;
    }
  }
}
