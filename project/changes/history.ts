import {
  type Acceptance,
  type Basis,
  type ChangeEntry,
  type ChangeSet,
  type Command,
  callOf,
  combine,
  type FileVersion,
} from "../../protocol/work/changes.js";

export type Positioned<T> = T & { position: number };

export interface WorkspaceState {
  /** The last version of each file that has differed from the baseline's commit, or that a tool has written. */
  files: Map<string, FileVersion>;
  tracked: Set<string>;
  /** The files that a tool has written, which git may ignore. */
  edited: Set<string>;
  baseline?: Positioned<{ commit?: string; paths: string[] }>;
  /** The position at which a command last began or ended. */
  lastCommand: number;
}

export function commandKey({ workspace, id }: Pick<Command, "workspace" | "id">): string {
  return `${workspace}/${id}`;
}

/** The state that results from applying the lines of changes.jsonl in order. */
export class ChangeHistory {
  /** The number of the last line applied. */
  position = 0;
  /** Set while the run is paused. */
  pausedAt: number | undefined;
  /** The position at which a worker last took the run up again. */
  resumedAt = 0;
  readonly sets: Positioned<ChangeSet>[] = [];
  readonly workspaces = new Map<string, WorkspaceState>();
  /** The commands whose last changes are not recorded yet. */
  readonly open = new Map<string, Command>();
  /** By task, the last change that one of its tool calls made. */
  readonly lastEdits = new Map<string, Positioned<ChangeSet>>();
  readonly excluded = new Set<string>();
  readonly imported = new Set<string>();
  /**
   * By call: the positions of its last changes, of the start of its last command, and of its last acceptance by the
   * user.
   */
  readonly wrote = new Map<string, NonNullable<Basis["wrote"]>>();
  readonly began = new Map<string, number>();
  readonly accepted = new Map<string, Positioned<Acceptance>>();

  apply(entry: ChangeEntry): void {
    const position = ++this.position;
    if (entry.kind === "exclude") {
      this.excluded.add(entry.path);
    } else if (entry.kind === "import") {
      this.imported.add(entry.path);
    } else if (entry.kind === "pause" || entry.kind === "resume") {
      this.pausedAt = entry.kind === "pause" ? entry.at : undefined;
      if (entry.kind === "resume") this.resumedAt = position;
    } else if (entry.kind === "accept") {
      for (const task of entry.tasks) this.accepted.set(task, { ...entry, position });
    } else if (entry.kind === "found") {
      for (const [path, version] of entry.files) this.of(entry.workspace).files.set(path, version);
    } else if (entry.kind === "baseline") {
      const state = this.of(entry.workspace);
      const { commit, files } = entry;
      state.baseline = files && { commit, position, paths: files.map(([path]) => path) };
      for (const [path, version] of files ?? []) state.files.set(path, version);
    } else if (entry.kind === "begin") {
      this.open.set(commandKey(entry), entry);
      this.began.set(callOf(entry.task), position);
      this.of(entry.workspace).lastCommand = position;
    } else if (entry.kind === "end") {
      if (this.open.delete(commandKey(entry))) this.of(entry.workspace).lastCommand = position;
    } else {
      this.add({ ...entry, position });
    }
  }

  of(workspace: string): WorkspaceState {
    const state = this.workspaces.get(workspace) ?? {
      files: new Map(),
      tracked: new Set(),
      edited: new Set(),
      lastCommand: 0,
    };
    this.workspaces.set(workspace, state);
    return state;
  }

  /** The position at which the user last accepted the call's result. Earlier changes do not make it stale. */
  acceptedAt(call: string): number {
    return this.accepted.get(call)?.position ?? 0;
  }

  openIn(workspace: string): Command[] {
    return [...this.open.values()].filter((command) => command.workspace === workspace);
  }

  /** The change sets after a position, oldest first. */
  since(position: number): Positioned<ChangeSet>[] {
    return this.sets.slice(this.sets.findLastIndex((set) => set.position <= position) + 1);
  }

  /**
   * The paths that have changed since the position, in the sets for which `counts` is true. A file that is back to what
   * it was at that position is left out. The changes of `call` itself do not count as putting it back.
   */
  changedSince(position: number, workspace: string, call: string, counts: (set: ChangeSet) => boolean): string[] {
    const sets = this.since(position).filter((set) => set.workspace === workspace);
    const net = (some: ChangeSet[]): Map<string, unknown> => combine(some.flatMap(({ files }) => files));
    const counted = [...net(sets.filter(counts)).keys()];
    if (counted.length === 0) return [];
    const all = net(sets.filter((set) => counts(set) || !set.by.some(({ task }) => callOf(task) === call)));
    return counted.filter((path) => all.has(path));
  }

  private add(set: Positioned<ChangeSet>): void {
    const { workspace, position } = set;
    const state = this.of(workspace);
    this.sets.push(set);
    if (set.step !== undefined) for (const { task } of set.by) this.lastEdits.set(task, set);
    for (const call of set.by.map(({ task }) => callOf(task)))
      this.wrote.set(call, { ...this.wrote.get(call), [workspace]: position });
    for (const { path, after, isTracked } of set.files) {
      state.files.set(path, after);
      if (isTracked) state.tracked.add(path);
      if (set.isEdit) state.edited.add(path);
    }
  }
}
