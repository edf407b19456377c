import type { Phase } from "../../protocol/runs/phases.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import { isInProgress, urgencyOf } from "../views/task-style.js";

/** A line of the tree. Its key stays the same while other rows come and go. */
export interface Row {
  key: string;
  phase: Phase;
  task?: TaskProgress;
}

export interface Outline {
  /** The key of the selected row. */
  cursor?: string;
  /** The keys of the phases that list all of their tasks. */
  unfolded: Set<string>;
}

/** A folded phase lists only this many of its newest failures. */
const SHOWN_FAILURES = 3;

function keyOf({ title }: Phase): string {
  return `phase ${JSON.stringify(title)}`;
}

/** The selected task stays listed after it ends, so that a key press cannot hit another task by accident. */
export function rowsOf(phases: Phase[], { cursor, unfolded }: Outline): Row[] {
  return phases.flatMap((phase) => {
    const key = keyOf(phase);
    const failed = new Set(phase.tasks.filter(({ error }) => error !== undefined).slice(-SHOWN_FAILURES));
    const listed = unfolded.has(key)
      ? phase.tasks
      : phase.tasks.filter((task) => isInProgress(task) || failed.has(task) || task.id === cursor);
    return [{ key, phase }, ...listed.map((task) => ({ key: task.id, phase, task }))];
  });
}

/**
 * Picks the rows to show when none is selected: phases first, then tasks by urgency. If phases would fill more than
 * half of the rows, finished ones come last.
 */
function mostUrgent(rows: Row[], count: number): Row[] {
  const isCrowded = rows.filter(({ task }) => !task).length > count / 2;
  const rank = ({ phase, task }: Row): number =>
    task ? urgencyOf(task) : !isCrowded || phase.ended < phase.tasks.length ? -1 : 3;
  const kept = new Set(rows.toSorted((a, b) => rank(a) - rank(b)).slice(0, count));
  return rows.filter((row) => kept.has(row));
}

/** The rows that fit in `count` lines: those around the selected row, or else the most urgent. */
export function visibleRows(rows: Row[], cursor: string | undefined, count: number): Row[] {
  if (rows.length <= count) return rows;
  const at = rows.findIndex(({ key }) => key === cursor);
  if (at === -1) return mostUrgent(rows, count);
  const first = Math.min(Math.max(0, at - Math.floor(count / 2)), rows.length - count);
  return rows.slice(first, first + count);
}
