import { resolve } from "node:path";
import { follow } from "../../control/follow.js";
import { findRun } from "../../project/records/catalog.js";
import { readReport } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { RunReport } from "../../protocol/runs/run.js";

export { RecordsGoneError } from "../../project/system/folders.js";

/** A run lives in a process of its own, and goes on when this one exits. */
export interface Run {
  readonly id: string;
  /** The events from the start of the current pass, until the run ends or pauses. A worker that dies is started again, unless the run's environment is lost. */
  events(): AsyncIterable<RunEvent>;
  /** Waits for the end, or a pause. It resolves whether or not the run succeeded, so look at `status`. It rejects if the run's records are deleted. */
  result(): Promise<RunReport>;
  /** How the run stands now, from its records alone. */
  report(): RunReport;
  /** Starts nothing more until it is resumed. Its commands go on. */
  pause(): Promise<RunReport>;
  /** Ends it, with every process that it started. */
  stop(): Promise<RunReport>;
}

export function openFolder(folder: RunFolder): Run {
  const openedAt = Date.now();
  return {
    id: folder.runId,
    events: () => follow(folder, openedAt),
    report: () => readReport(folder),
    async result() {
      for await (const _event of follow(folder, openedAt));
      return readReport(folder);
    },
    async pause() {
      const { pauseRun } = await import("../../control/pause.js");
      await pauseRun(folder);
      return readReport(folder);
    },
    async stop() {
      const { stopRun } = await import("../../control/stop.js");
      await stopRun(folder);
      return readReport(folder);
    },
  };
}

/** The run that an id, a unique prefix or `last` names. Opening it starts nothing. */
export function openRun(reference: string, { cwd = "." }: { cwd?: string } = {}): Run {
  return openFolder(findRun(resolve(cwd), reference));
}
