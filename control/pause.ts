import type { RunFolder } from "../project/records/run-folder.js";
import { RunWriter } from "../project/records/run-writer.js";
import { waitUntil } from "../project/system/wait.js";
import { PAUSED_BY_USER } from "../protocol/runs/control.js";
import { notifyOf, watchRun } from "./notify.js";
import { sendControl } from "./worker.js";

/** Returns once the run is paused or has ended. Running commands continue, and model calls in flight finish. */
export async function pauseRun(folder: RunFolder): Promise<void> {
  const isPausedOrEnded = (): boolean => {
    const { ended, paused } = folder.manifest();
    return ended !== undefined || paused !== undefined;
  };
  if (isPausedOrEnded()) return;
  const controls = folder.controls();
  await sendControl(folder, { kind: "pause" });
  await waitUntil(async () => {
    // A `resume` from elsewhere withdraws the request.
    if (isPausedOrEnded() || !controls.isPauseRequested) return true;
    if (!folder.lock.tryAcquire("command")) return false;
    await watchRun(folder);
    await RunWriter.once(folder, (writer) => writer.end(PAUSED_BY_USER)).finally(() => folder.lock.release());
    await notifyOf(folder);
    return true;
  });
}
