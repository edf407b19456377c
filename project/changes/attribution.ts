// Decides which commands can have made a change, from when each ran and when the file changed.
import { lstatSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "../../protocol/work/changes.js";
import type { JobFolder } from "../jobs.js";
import { unlessMissing } from "../system/files.js";

/** A killed command gets a while to end, and a lost one may have worked on after its last output. */
const GRACE_MS = 2000;

export interface Span {
  command: Command;
  /** A file that changed after this time was not changed by it. */
  until: number;
  isOver: boolean;
  /** It came to its end by itself. */
  hasExited?: true;
}

function modifiedAt(path: string): number {
  return unlessMissing(() => lstatSync(path).mtimeMs) ?? 0;
}

export function spanOfJob(command: Command, job: JobFolder): Span {
  const { kind } = job.state();
  const isOver = kind !== "new" && kind !== "running";
  if (kind === "exited") return { command, isOver, hasExited: true, until: modifiedAt(job.exitPath) };
  if (kind === "new" || command.isBackground) return { command, isOver, until: 0 };
  if (kind === "running") return { command, isOver, until: Infinity };
  return { command, isOver, until: modifiedAt(kind === "lost" ? job.outputPath : job.killedPath) + GRACE_MS };
}

/** For a call that ended with its worker. Its task's transcript shows when that last worked. */
export function spanOfAbandoned(command: Command, transcriptPath: string): Span {
  return { command, isOver: true, until: (modifiedAt(transcriptPath) || Infinity) + GRACE_MS };
}

/** For a file that is gone, it is the last change to its folder, which may be later than the deletion. */
export function changedAt(path: string): number {
  const stats = unlessMissing(() => lstatSync(path));
  return stats ? Math.min(stats.mtimeMs, stats.ctimeMs) : changedAt(dirname(path));
}
