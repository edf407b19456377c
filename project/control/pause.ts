import { PAUSED_BY_USER } from "../../protocol/runs/control.js";
import type { RunFolder } from "../records/run-folder.js";
import { RunWriter } from "../records/run-writer.js";
import { waitUntil } from "../system/wait.js";

/** Returns once the run is paused or has ended. Its commands go on, and its model calls in flight are finished. */
export async function pauseRun(folder: RunFolder): Promise<void> {
  const isAtRest = (): boolean => {
    const { ended, paused } = folder.manifest();
    return ended !== undefined || paused !== undefined;
  };
  if (isAtRest()) return;
  const controls = folder.controls();
  await controls.give({ kind: "pause" });
  await waitUntil(async () => {
    // A `resume` from elsewhere lifts the order.
    if (isAtRest() || !controls.isPauseRequested) return true;
    if (!folder.lock.tryAcquire("command")) return false;
    await RunWriter.once(folder, (writer) => writer.end(PAUSED_BY_USER)).finally(() => folder.lock.release());
    return true;
  });
}
