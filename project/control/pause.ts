import { TOLD_TO_PAUSE } from "../../protocol/runs/orders.js";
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
  const orders = folder.orders();
  await orders.give({ kind: "pause" });
  await waitUntil(async () => {
    // A `resume` from elsewhere lifts the order.
    if (isAtRest() || !orders.isPauseOrdered) return true;
    if (!folder.lock.tryAcquire("command")) return false;
    await RunWriter.once(folder, (writer) => writer.end(TOLD_TO_PAUSE)).finally(() => folder.lock.release());
    return true;
  });
}
