import { resolve } from "node:path";
import { follow } from "../../control/follow.js";
import { EITHER, findRun } from "../../project/records/catalog.js";
import { readReport } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { waitUntil } from "../../project/system/wait.js";
import type * as library from "../library/types.js";

export { RecordsGoneError } from "../../project/system/folders.js";

const IN_FLIGHT_TIMEOUT_MS = 10_000;

/** The part of the library's handle that follows and halts a run. */
export type Run = Pick<library.Run, "id" | "events" | "result" | "report" | "pause" | "stop">;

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
