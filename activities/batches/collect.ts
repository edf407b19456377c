import { APICallError } from "@ai-sdk/provider";
import type { RemoteBatch } from "../../project/batches/api.js";
import type { Batch } from "../../project/batches/records.js";
import { DAY_MS } from "../../protocol/duration.js";
import { ModelFailure } from "../models/failure.js";
import type { RunContext } from "../run-context.js";
import { accessTo, type BatchAccess, failureOf } from "./access.js";
import { recordId } from "./submit.js";

/** How far this machine's clock may be ahead of the provider's. */
const CLOCK_SKEW_MS = 15 * 60_000;
/** How long the provider may take to list a batch that it has accepted. */
const LISTING_DELAY_MS = 10_000;
/** How long the provider keeps a batch's results. */
const RETENTION_MS = 29 * DAY_MS;

function sizeOf({ request_counts: counts }: RemoteBatch): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

async function hasOurCalls({ api }: BatchAccess, { id }: RemoteBatch, { requests }: Batch): Promise<boolean> {
  for await (const line of api.results(id)) return requests.includes(line.custom_id);
  return false;
}

/**
 * Looks for a batch whose submission was cut off before its id was recorded, and forgets it if the provider does not have
 * it. Only its results show whose a batch is, so this does neither while one of the same size and age is in progress.
 */
async function recover(access: BatchAccess, batch: Batch): Promise<void> {
  const { run, api } = access;
  const known = new Set(run.folder.batches.batches().map(({ id }) => id));
  let isUndecided = Math.abs(Date.now() - batch.createdAt) < LISTING_DELAY_MS;
  for await (const remote of api.list()) {
    if (Date.parse(remote.created_at) < batch.createdAt - CLOCK_SKEW_MS) break;
    if (known.has(remote.id) || sizeOf(remote) !== batch.requests.length) continue;
    if (remote.processing_status !== "ended") isUndecided = true;
    else if (await hasOurCalls(access, remote, batch)) return recordId(run, batch, remote.id);
  }
  if (!isUndecided) await run.folder.batches.removeBatch(batch);
}

/** Records the results of the batch, if it has ended. A call that has none counts as cancelled. */
async function collect({ run, api }: BatchAccess, batch: Batch, id: string): Promise<void> {
  const { folder, writer, setup } = run;
  const missing = new Set(batch.requests);
  try {
    if ((await api.retrieve(id)).processing_status !== "ended") return;
    for await (const { custom_id: request, result } of api.results(id)) {
      if (!missing.delete(request)) continue;
      await folder.batches.addResult(request, result.type === "errored" ? { ...result, pass: writer.pass } : result);
    }
  } catch (error) {
    if (!APICallError.isInstance(error) || error.statusCode !== 404) throw error;
    const problem = `${batch.provider} has no batch ${id} under this key`;
    const advice = "Resume with the key that submitted it, or with --no-economy to pay for its calls again.";
    if (setup.economy && Date.now() - batch.createdAt < RETENTION_MS)
      throw new ModelFailure("key", `${problem}. ${advice}`);
    await writer.warn(`${problem}, so its calls are made again.`);
  }
  for (const request of missing) {
    if (!folder.batches.hasResult(request)) await folder.batches.addResult(request, { type: "canceled" });
  }
  await folder.batches.saveBatch({ ...batch, isCollected: true });
}

/** Asks the provider about an open batch, and records what is new. The caller holds the lock on the batches. */
export async function pollBatch(run: RunContext, batch: Batch): Promise<void> {
  const access = accessTo(run, batch.provider);
  try {
    await (batch.id === undefined ? recover(access, batch) : collect(access, batch, batch.id));
  } catch (error) {
    throw APICallError.isInstance(error) ? failureOf(error, access) : error;
  }
}
