import { resolve } from "node:path";
import { follow } from "../../control/follow.js";
import { EITHER, findRun } from "../../project/records/catalog.js";
import { readReport } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { waitUntil } from "../../project/system/wait.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { RunReport } from "../../protocol/runs/run.js";

export { RecordsGoneError } from "../../project/system/folders.js";

const IN_FLIGHT_TIMEOUT_MS = 10_000;

/** A handle to a run. The run has its own process, and continues after this process exits. */
export interface Run {
  readonly id: string;
  /**
   * The events from the start of the current pass, until the run ends or pauses. A worker that dies is restarted,
   * unless the run's environment is lost.
   */
  events(): AsyncIterable<RunEvent>;
  /**
   * Waits until the run ends or pauses. Resolves even if the run failed, so check `status`. Rejects if the run's
   * records are deleted.
   */
  result(): Promise<RunReport>;
  /** The run's current state, read from its records. */
  report(): RunReport;
  /** Pauses the run: nothing new starts until it is resumed. Running commands continue. */
  pause(): Promise<RunReport>;
  /** Ends the run and every process that it started. */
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

/** Opens the run that an id, a unique prefix or `last` names, without starting a worker. */
export function openRun(reference: string, { cwd = "." }: { cwd?: string } = {}): Run {
  return openFolder(findRun(resolve(cwd), reference));
}

/** A paused run's worker exits once its model calls in flight are recorded. This waits a short while for that. */
export async function waitForCallsInFlight(cwd: string, id: string): Promise<void> {
  const folder = findRun(cwd, id, EITHER);
  if (folder.manifest().paused) await waitUntil(() => !folder.worker(), IN_FLIGHT_TIMEOUT_MS);
}
