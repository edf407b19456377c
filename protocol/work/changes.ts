/** A file's git mode and blob id, as `100644:<id>`. A large file has its size and time in place of the id. `null` is no file. */
export type FileVersion = string | null;

/** The path of a change in a workspace whose files could not be compared. It stands for all of them. */
export const ANY_FILE = ".";

/** The key of the user's own checkout, among a run's workspaces. */
export const CHECKOUT = "";

export interface FileChange {
  /** Relative to the workspace's root. */
  path: string;
  before: FileVersion;
  after: FileVersion;
  isTracked?: true;
  /** It seems new, but is older than the command: it was ignored, or somewhere else. `undo` must not delete it. */
  isOlder?: true;
}

export interface Author {
  task: string;
  /** Only a session's task has one. */
  turn?: string;
}

/** Something that may change any file while it runs: a shell command, an MCP call, a coding CLI's turn or a merge. */
export interface Command extends Author {
  /** The name of its job's folder, if it has one. */
  id: string;
  /** One that may change several workspaces begins and ends in each. */
  workspace: string;
  /** When it began. */
  at: number;
  hasJob?: true;
  /** It may run on while the user works, so only one that exits by itself is taken to have changed files. */
  isBackground?: true;
}

export interface ChangeSet {
  kind: "changes";
  workspace: string;
  /** None if someone else made them. Several if their commands ran at the same time. */
  by: Author[];
  files: FileChange[];
  /** A file tool made them, and no command. */
  isEdit?: true;
  /** Names the tool call among those of its task. */
  step?: string;
  at: number;
}

/** A line of changes.jsonl. Its number, from 1, is its *position*, by which results and changes are put in order. */
export type ChangeEntry =
  /** The first version of a workspace: a commit, and the files that differ from it. Without `files`, it has none for now. */
  | { kind: "baseline"; workspace: string; commit?: string; files?: [string, FileVersion][] }
  | ({ kind: "begin" } & Command)
  | { kind: "end"; id: string; workspace: string }
  | ChangeSet
  /** Files that differ from the last version, though nobody's work has changed them. */
  | { kind: "found"; workspace: string; files: [string, FileVersion][] }
  /** A script or an output of stepflow's in the checkout, which never counts as changed. */
  | { kind: "exclude"; path: string }
  /** Jobs run on in a pause, but the user may then work too. */
  | { kind: "pause"; at: number }
  | { kind: "resume" }
  | ({ kind: "accept" } & Acceptance);

/** The user has accepted these results, whatever changed before this. */
export interface Acceptance {
  tasks: string[];
  pass: number;
  /** The jobs that run again in that pass for the same changes. What they write is accepted too. */
  redone: string[];
}

/** The state of the files that a task or its result is about. */
export interface Basis {
  /** The one that it works in, and then any others that it names. */
  workspaces: string[];
  /** The position in changes.jsonl when the task began, or for a result, when it was last known to be true. */
  seen: number;
  /** By workspace, the position of its last change. */
  wrote?: Record<string, number>;
  /** What calls before it have changed, up to `position`, while it was kept as stale. */
  missed?: { files: string[]; position: number };
  /** The job is safe to launch again. */
  rerun?: true;
}

/** A kept result whose files have changed since. */
export interface StaleCall {
  task: string;
  label: string;
  files: string[];
}

export const STALE_CHOICES = ["rerun", "keep"] as const;
export type StaleChoice = (typeof STALE_CHOICES)[number];

/** The script's own call that a task works for. A subagent's id is its parent's with an ending. */
export function callOf(task: string): string {
  return task.split("_")[0] ?? task;
}

/**
 * Joins each file's changes into as few as describe them, and leaves out those that cancel. A file keeps more than one,
 * oldest first, only where a change that is not in the list came between them.
 */
export function combine(changes: Iterable<FileChange>): Map<string, FileChange[]> {
  const byPath = new Map<string, FileChange[]>();
  for (const change of changes) {
    const steps = byPath.get(change.path) ?? [];
    const last = steps.at(-1);
    // A change that starts where the last one did shows that the last one was taken back.
    const joins = last !== undefined && (last.after === change.before || last.before === change.before);
    const joined = joins ? { ...change, isOlder: last.isOlder, before: steps.pop()?.before ?? null } : change;
    if (joined.before !== joined.after) steps.push(joined);
    if (steps.length > 0) byPath.set(change.path, steps);
    else byPath.delete(change.path);
  }
  return byPath;
}

/** The paths that the changes leave changed, in order. */
export function changedPaths(changes: Iterable<FileChange>): string[] {
  return [...combine(changes).keys()].filter((path) => path !== ANY_FILE).sort();
}
