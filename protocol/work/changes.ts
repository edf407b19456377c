/**
 * A file's git mode and blob id, as `100644:<id>`. A large file has its size and modification time in place of the id.
 * `null` means that the file does not exist.
 */
export type FileVersion = string | null;

/** A placeholder path that stands for all files, in a workspace whose files could not be compared. */
export const ANY_FILE = ".";

/** The key of the user's own checkout, among a run's workspaces. */
export const CHECKOUT = "";

export interface FileChange {
  /** Relative to the workspace's root. */
  path: string;
  before: FileVersion;
  after: FileVersion;
  isTracked?: true;
  /** The file looks new but predates the command: it was git-ignored, or elsewhere. `undo` must not delete it. */
  isOlder?: true;
}

export interface Author {
  task: string;
  /** Set only for a session's task. */
  turn?: string;
}

/** Something that may change any file while it runs: a shell command, an MCP call, a coding CLI's turn or a merge. */
export interface Command extends Author {
  /** The name of its job's folder, if it has one. */
  id: string;
  /** A command that may change several workspaces has a `begin` and an `end` entry for each. */
  workspace: string;
  /** When the command began. */
  at: number;
  hasJob?: true;
  /** The command may keep running while the user works, so changes are attributed to it only if it exits by itself. */
  isBackground?: true;
}

export interface ChangeSet {
  kind: "changes";
  workspace: string;
  /** The tasks that made the changes: none for outside changes, several if their commands ran at the same time. */
  by: Author[];
  files: FileChange[];
  /** A file tool made the changes, not a command. */
  isEdit?: true;
  /** Identifies the tool call within its task. */
  step?: string;
  at: number;
}

/** A line of changes.jsonl. Its number, from 1, is its *position*, by which results and changes are put in order. */
export type ChangeEntry =
  /**
   * A workspace's first version: a commit, and the files that differ from it. Without `files`, no version is known yet.
   */
  | { kind: "baseline"; workspace: string; commit?: string; files?: [string, FileVersion][] }
  | ({ kind: "begin" } & Command)
  | { kind: "end"; id: string; workspace: string }
  | ChangeSet
  /** Files that differ from the last version, but not through anyone's work, so they count as no change. */
  | { kind: "found"; workspace: string; files: [string, FileVersion][] }
  /** A script or an output of stepflow's in the checkout, which never counts as changed. */
  | { kind: "exclude"; path: string }
  /** A file that the script imports. A change to it is recorded, but an external one makes no result stale. */
  | { kind: "import"; path: string }
  /** The run paused. Its jobs keep running, but from here on the user may be editing files too. */
  | { kind: "pause"; at: number }
  | { kind: "resume" }
  | ({ kind: "accept" } & Acceptance);

/** The user has accepted these tasks' results despite all earlier changes. */
export interface Acceptance {
  tasks: string[];
  pass: number;
  /** The jobs that rerun in that pass because of the same changes. What they write is accepted too. */
  redone: string[];
}

/** The state of the files that a task or its result depends on. */
export interface Basis {
  /** The workspace that the task works in, followed by any others that it names. */
  workspaces: string[];
  /** The position in changes.jsonl when the task began, or for a result, when it was last known to be valid. */
  seen: number;
  /** By workspace, the position of the task's last change. */
  wrote?: Record<string, number>;
  /** The files that earlier calls have changed, up to `position`, while this result was kept as stale. */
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

/** The id of the script's call that a task belongs to. A subagent's id is its parent's id plus a suffix. */
export function callOf(task: string): string {
  return task.split("_")[0] ?? task;
}

/**
 * Merges consecutive changes to each file, and drops those that cancel out. A file keeps several changes, oldest first,
 * only if a change that is not in the list came between them.
 */
export function combine(changes: Iterable<FileChange>): Map<string, FileChange[]> {
  const byPath = new Map<string, FileChange[]>();
  for (const change of changes) {
    const steps = byPath.get(change.path) ?? [];
    const last = steps.at(-1);
    // If a change starts from the same version as the previous one, the previous one was reverted.
    const joins = last !== undefined && (last.after === change.before || last.before === change.before);
    const joined = joins ? { ...change, isOlder: last.isOlder, before: steps.pop()?.before ?? null } : change;
    if (joined.before !== joined.after) steps.push(joined);
    if (steps.length > 0) byPath.set(change.path, steps);
    else byPath.delete(change.path);
  }
  return byPath;
}

/** The sorted paths whose net change is not empty. */
export function changedPaths(changes: Iterable<FileChange>): string[] {
  return [...combine(changes).keys()].filter((path) => path !== ANY_FILE).sort();
}
