import type { TaskRow } from "../../api.js";

export interface Span {
  from: number;
  to: number;
}

/** When the task worked. One that has not ended lasts until the end of `whole`. */
export function spanOf({ startedAt, endedAt }: TaskRow, whole: Span): Span | undefined {
  return startedAt === undefined ? undefined : { from: startedAt, to: Math.max(startedAt, endedAt ?? whole.to) };
}

/** Where a time lies within `whole`, from 0 to 100. */
export function percentOf(at: number, whole: Span): number {
  return Math.min(100, Math.max(0, (100 * (at - whole.from)) / (whole.to - whole.from || 1)));
}

export interface Bar extends Span {
  task: TaskRow;
  lane: number;
}

/** Puts each task that has started into the first lane that is free by then, so the lanes show how many worked at once. */
export function packLanes(tasks: readonly TaskRow[], whole: Span, maxLanes: number): Bar[] {
  const freeAt: number[] = [];
  return tasks
    .flatMap((task) => {
      const span = spanOf(task, whole);
      return span ? [{ ...span, task }] : [];
    })
    .sort((a, b) => a.from - b.from)
    .map((bar, at) => {
      const free = freeAt.findIndex((time) => time <= bar.from);
      const lane = free !== -1 ? free : freeAt.length < maxLanes ? freeAt.length : at % maxLanes;
      freeAt[lane] = Math.max(freeAt[lane] ?? 0, bar.to);
      return { ...bar, lane };
    });
}
