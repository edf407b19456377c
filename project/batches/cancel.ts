import { messageOf } from "../../protocol/errors.js";
import { plural } from "../../protocol/text.js";
import { apiKeyOf } from "../api-keys.js";
import type { RunFolder } from "../records/run-folder.js";
import { BatchApi } from "./api.js";
import type { Batch } from "./records.js";

const TIMEOUT_MS = 10_000;

async function cancel(folder: RunFolder, batch: Batch): Promise<void> {
  // Another batch of the same size and age may be someone else's, so none is cancelled on a guess.
  if (batch.id === undefined) throw new Error("it was being submitted, and its id is not known");
  const provider = folder.setup().models.providers.find(({ id }) => id === batch.provider);
  const apiKey = provider && apiKeyOf(provider);
  if (!provider || apiKey === undefined) throw new Error(`${provider?.apiKeyEnv ?? "its key"} is not set here`);
  const api = new BatchApi(provider, apiKey, AbortSignal.timeout(TIMEOUT_MS));
  if ((await api.retrieve(batch.id)).processing_status === "in_progress") await api.cancel(batch.id);
}

/** Cancels the run's open batches. They stay in the records, so that a later pass collects what they had finished. */
export async function cancelBatches(folder: RunFolder, warn: (text: string) => unknown): Promise<void> {
  const cancelling = folder.batches.openBatches().map((batch) =>
    cancel(folder, batch).catch((error: unknown) => {
      const name = `${batch.id ?? "A batch"} of ${plural(batch.requests.length, "model call")}`;
      const retry = batch.id === undefined ? "" : `, or with: stepflow stop ${folder.runId}`;
      return warn(
        `${name} may still be open: ${messageOf(error)}. Cancel it in the console of ${batch.provider}${retry}`,
      );
    }),
  );
  await Promise.all(cancelling);
}
