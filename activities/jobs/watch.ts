import { stripVTControlCharacters } from "node:util";
import { runInNewContext } from "node:vm";
import { outputBytes } from "../../project/job-output.js";
import type { JobFolder } from "../../project/jobs.js";
import { findStep, type Watch } from "../../protocol/sessions/channels.js";
import { headline } from "../../protocol/text.js";
import type { Matches } from "../../protocol/work/calls.js";
import type { TaskContext } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";

export const BATCH_LINES = 10;
export const BATCH_EVERY_MS = 5000;
const LINE_CHARS = 500;
const CHUNK_BYTES = 1024 * 1024;
const CHUNK_MS = 2000;

/** Returns `undefined` if matching times out. Catastrophic backtracking would otherwise freeze the worker. */
function matchLines(pattern: string, lines: string[]): string[] | undefined {
  try {
    const context = { lines, pattern: new RegExp(pattern) };
    return runInNewContext("((p) => lines.filter((line) => p.test(line)))(pattern)", context, {
      timeout: CHUNK_MS,
    }) as string[];
  } catch {
    return undefined;
  }
}

/**
 * Scans a background job's output for lines that match its `job_watch` pattern. After a crash, it rescans whatever was
 * not yet reported.
 */
export class Watcher {
  private readonly context: TaskContext;
  private readonly job: JobFolder;
  private scan: { watch: Watch; offset: number; matches: Matches } | undefined;

  constructor(context: TaskContext, job: JobFolder) {
    this.context = context;
    this.job = job;
  }

  /** Suspends the task with a batch of matches, when one is due. */
  async poll(): Promise<void> {
    const { watch, offset = 0, matches } = (await this.read(false)) ?? {};
    if (!watch || !matches || Date.now() - (watch.reportedAt ?? 0) < BATCH_EVERY_MS) return;
    if (watch.eventsLeft <= 1) matches.last ??= "It has reached its max_events.";
    const key = `${this.context.task.id}.${Date.now()}`;
    throw new Suspension({ reason: "request", key, request: { kind: "matches", matches, offset } });
  }

  /** The unreported matches of a job that has ended. */
  async finish(): Promise<Matches | undefined> {
    return (await this.read(true))?.matches;
  }

  /** Scans new output, and returns the scan's state if there is something to report. */
  private async read(hasEnded: boolean): Promise<Watcher["scan"]> {
    const { run, task, control } = this.context;
    const watch = findStep(run.writer.state.channels, task.id)?.step.watch;
    if (!watch) return undefined;
    if (this.scan?.watch !== watch) this.scan = { watch, offset: watch.offset, matches: { lines: [], more: 0 } };
    const { scan } = this;
    const { matches } = scan;
    for (let isFull = true; isFull && !matches.last; ) {
      control.signal.throwIfAborted();
      const bytes = await outputBytes(this.job, scan.offset, CHUNK_BYTES);
      isFull = bytes.length === CHUNK_BYTES;
      const completeBytes = bytes.lastIndexOf("\n") + 1;
      const end = isFull ? completeBytes || CHUNK_BYTES : hasEnded ? bytes.length : completeBytes;
      if (end === 0) break;
      scan.offset += end;
      const text = stripVTControlCharacters(bytes.toString("utf8", 0, end));
      const found = matchLines(watch.pattern, text.replace(/\r?\n$/, "").split(/\r?\n/));
      if (!found) matches.last = "Its pattern took too long. Set a simpler one.";
      for (const line of found ?? []) {
        if (matches.lines.length < BATCH_LINES) matches.lines.push(headline(line, LINE_CHARS));
        else matches.more++;
      }
      // Stops early, or a job that writes faster than it is scanned would never be reported.
      if (!hasEnded && matches.more > 0) break;
    }
    return matches.lines.length > 0 || matches.last ? scan : undefined;
  }
}
