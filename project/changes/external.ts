import { dirname, join, relative } from "node:path";
import { ANY_FILE, CHECKOUT, type ChangeSet, callOf, type FileVersion } from "../../protocol/work/changes.js";
import { isInside } from "../paths.js";
import type { ChangeLog } from "./change-log.js";
import type { ChangeHistory } from "./history.js";

/** The last change log positions at which a file, or anything in a folder, was changed. */
interface LastChanges {
  own: number;
  external: number;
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
export class ExternalChanges {
  private readonly log: ChangeLog;
  private readonly history: ChangeHistory;
  private readonly calls: Set<string>;
  /** By real path. */
  private readonly lastChanges = new Map<string, LastChanges>();
  private readonly roots = new Map<string, string>();
  /** By real path, the calls that have changed the file. */
  private readonly writers = new Map<string, Set<string>>();
  /** By real path, the version before the run's first change. Only for files that git tracks or a file tool edited. */
  private readonly originals = new Map<string, FileVersion>();
  private readonly reversals = new Map<string, string[]>();
  private lastExternal = 0;

  constructor(log: ChangeLog, calls: Set<string>) {
    this.log = log;
    this.history = log.read();
    this.calls = calls;
    for (const [workspace, { baseline }] of this.history.workspaces)
      for (const path of baseline?.paths ?? []) this.noteChange(workspace, path, { unknown: baseline?.position });
    for (const set of this.history.sets) {
      const { workspace, position, by } = set;
      const isExternal = this.isExternal(set);
      if (isExternal) this.lastExternal = position;
      for (const { path, before, isTracked } of set.files) {
        const tracking = isTracked || by.length > 0 ? { isTracked: true } : {};
        this.noteChange(workspace, path, { [isExternal ? "external" : "own"]: position, ...tracking });
        const real = join(this.rootOf(workspace), path);
        if (!isExternal && (set.isEdit || isTracked) && !this.originals.has(real)) this.originals.set(real, before);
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
    if (this.lastExternal <= position) return [];
    const changed = this.history.changedSince(position, workspace, call, (set) => this.isExternal(set));
    return changed.map((path) => join(this.rootOf(workspace), path)).filter((real) => !this.isExcluded(real));
  }

  /** The real paths of the files that the run had changed, and that someone else has put back, as `git stash` does. */
  revertedFiles(workspace: string): string[] {
    const paths =
      this.reversals.get(workspace) ??
      [...this.history.of(workspace).files].flatMap(([path, version]) => {
        const real = join(this.rootOf(workspace), path);
        const { own = 0, external = 0 } = this.lastChanges.get(real) ?? {};
        return external > own && this.originals.get(real) === version && !this.isExcluded(real) ? real : [];
      });
    this.reversals.set(workspace, paths);
    return paths;
  }

  /** Whether git tracks the file or the run has written it. True for a file of which the log says nothing. */
  isProjectFile(real: string): boolean {
    return this.lastChanges.get(real)?.isTracked ?? true;
  }

  isWrittenBy(real: string, call: string): boolean {
    return this.writers.get(real)?.has(call) ?? false;
  }

  /** Whether all of the call's edits, and all of its changes to tracked files, have been reverted. */
  isFullyReverted(call: string, workspace: string): boolean {
    const reverted = new Set(this.revertedFiles(workspace));
    return [...this.originals.keys()].every((real) => reverted.has(real) || !this.isWrittenBy(real, call));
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
    return this.lastExternal > position || (this.history.of(workspace).baseline?.position ?? 0) > position;
  }

  /**
   * For a path that is known to differ from how it was at `position`: whether the change is external, or `undefined` if
   * the log has no change to it.
   */
  isChangedByOthers(real: string, position: number, workspace: string): boolean | undefined {
    if (this.isExcluded(real)) return false;
    const { own = 0, external = 0, unknown = 0, isFolder = false } = this.lastChanges.get(real) ?? {};
    if (own > position) return !isFolder && external > own;
    if (Math.max(external, unknown) > position) return true;
    const unnamed = this.lastChanges.get(`${this.rootOf(workspace)}/${ANY_FILE}`);
    return unnamed && unnamed.external > Math.max(position, unnamed.own) ? true : undefined;
  }

  private isExcluded(real: string): boolean {
    const root = this.rootOf(CHECKOUT);
    const path = relative(root, real);
    if (!isInside(root, real)) return false;
    return path === ".stepcode" || this.history.imported.has(path) || this.log.isExcluded(CHECKOUT, path);
  }

  private isExternal({ by }: ChangeSet): boolean {
    return !by.some(({ task }) => this.calls.has(callOf(task)));
  }

  private noteChange(workspace: string, path: string, update: Partial<LastChanges>): void {
    const root = this.rootOf(workspace);
    const none = { own: 0, external: 0, unknown: 0, isTracked: false };
    for (let at = path, isFolder = false; ; at = dirname(at), isFolder = true) {
      const real = isFolder ? join(root, at) : `${root}/${at}`;
      this.lastChanges.set(real, { ...none, ...this.lastChanges.get(real), ...update, isFolder });
      if (isFolder && at === ".") return;
    }
  }
}
