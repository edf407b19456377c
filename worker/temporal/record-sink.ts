import type { WorkerOptions } from "@temporalio/worker";
import { retryForever } from "../../project/system/wait.js";
import type { RecordBatch } from "../../protocol/runs/activities.js";

/**
 * Takes the workflow's records, an activation's batches as one. The SDK waits for a sink but passes over its failure,
 * so this one tries until it succeeds, as after a full disk.
 */
export function recordSink(
  write: (batch: RecordBatch) => Promise<void>,
  onFailure: (error: unknown) => void,
): WorkerOptions["sinks"] {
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
      (error) => failures++ === 0 && onFailure(error),
    );
  };
  // Writing is idempotent, and a replay mends a record whose end was lost.
  return { records: { write: { fn, callDuringReplay: true } } };
}
