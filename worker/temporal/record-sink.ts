import type { WorkerOptions } from "@temporalio/worker";
import { log } from "../../engine/log.js";
import { retryForever } from "../../project/system/wait.js";
import type { RecordBatch } from "../../protocol/runs/activities.js";

/**
 * Receives the workflow's records, and writes all of one activation's together. The SDK waits for a sink but ignores its
 * failure, so this one tries until it succeeds, as after a full disk.
 */
export function recordSink(write: (batch: RecordBatch) => Promise<void>): WorkerOptions["sinks"] {
  const waiting: RecordBatch[] = [];
  const fn = async (_info: unknown, batch: RecordBatch): Promise<void> => {
    if (waiting.push(batch) > 1) return;
    await Promise.resolve();
    const batches = waiting.splice(0);
    const all = {
      journal: batches.flatMap((one) => one.journal),
      events: batches.flatMap((one) => one.events),
      returned: batches.find((one) => one.returned !== undefined)?.returned,
    };
    let failures = 0;
    await retryForever(
      () => write(all),
      (error) => failures++ === 0 && log("The records cannot be written, so the run waits", error),
    );
  };
  // Writing is idempotent, and a replay restores entries that a crash has cut off.
  return { records: { write: { fn, callDuringReplay: true } } };
}
