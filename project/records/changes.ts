import { type Author, CHECKOUT, type FileChange } from "../../protocol/work/changes.js";
import type { RunFolder } from "./run-folder.js";

export interface Selection {
  workspace?: string;
  /** Limits a session's own changes to this turn. */
  turn?: string;
  /** Limits the changes to those that this task or its subagents had a part in. */
  task?: string;
}

/** What the runs and sessions have changed in one workspace, by default the checkout, oldest first. */
export function changesBy(folders: RunFolder[], { workspace = CHECKOUT, turn, task }: Selection = {}): FileChange[] {
  const sets = folders.flatMap((folder) => {
    const isWanted = (author: Author): boolean =>
      (turn === undefined || !folder.isSession || author.turn === turn) &&
      (task === undefined || author.task === task || author.task.startsWith(`${task}_`));
    return folder.changes.read().sets.filter((set) => set.workspace === workspace && set.by.some(isWanted));
  });
  // A single log is already in order, and is not sorted because the clock may have jumped.
  return (folders.length > 1 ? sets.sort((a, b) => a.at - b.at) : sets).flatMap(({ files }) => files);
}
