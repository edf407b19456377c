import { randomUUID } from "node:crypto";
import { APICallError } from "@ai-sdk/provider";
import type { Batch, BatchRequest } from "../../project/batches/records.js";
import { systemCodeOf } from "../../protocol/errors.js";
import { noBatchesKey } from "../models/batched-call.js";
import { ModelFailure, quote } from "../models/failure.js";
import { readProviderError } from "../models/provider-error.js";
import type { RunContext } from "../run-context.js";
import { accessTo, type BatchAccess, failureOf } from "./access.js";

/** Well below the provider's limits, since a batch is built in memory. */
const MAX_REQUESTS = 10_000;
const MAX_CHARS = 32_000_000;
const NOT_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "ENETUNREACH", "EHOSTUNREACH"];
/** The statuses of a server that has no batches. */
const NO_SUCH_API = [404, 405, 501];

type Call = BatchRequest & { id: string };

/** The first of these calls, and as many others as can share its batch. */
function nextCalls({ folder }: RunContext, ids: string[]): Call[] {
  const calls: Call[] = [];
  let chars = 0;
  for (const id of ids) {
    const request = folder.batches.request(id);
    const [first = request] = calls;
    if (!request || request.provider !== first?.provider || request.beta !== first.beta) continue;
    calls.push({ ...request, id });
    chars += JSON.stringify(request.params).length;
    if (calls.length >= MAX_REQUESTS || chars >= MAX_CHARS) break;
  }
  return calls;
}

/** After any other error, the provider may have the batch all the same. */
function isCertainlyRejected({ statusCode, cause }: APICallError): boolean {
  if (statusCode !== undefined) return statusCode < 500 || statusCode === 501 || statusCode === 529;
  return (cause instanceof AggregateError ? (cause.errors as unknown[]) : [cause]).every((error) =>
    NOT_CONNECTED.includes(systemCodeOf(error) ?? ""),
  );
}

/** Has the batch's calls made directly, if the provider will never take it. Throws if it may later. */
async function handleRejection(error: APICallError, batch: Batch, access: BatchAccess): Promise<void> {
  const { run, provider } = access;
  const failure = failureOf(error, access);
  if (!isCertainlyRejected(error)) throw new ModelFailure("server-error", failure.message, failure.details);
  await run.folder.batches.removeBatch(batch);
  const hasNoBatches = NO_SUCH_API.includes(error.statusCode ?? 0);
  if (!hasNoBatches && failure.kind !== "refused" && failure.kind !== "overflow") throw failure;
  if (hasNoBatches) {
    const text = `${provider.id} has no Message Batches at ${provider.baseUrl}, so --economy has no effect on it.`;
    await run.writer.emit(noBatchesKey(provider), { type: "warning", text });
  } else {
    const cause = quote(readProviderError(error).message, { provider });
    await run.writer.warn(`${provider.id} refused a batch, so its calls are made at the full price: ${cause}.`);
  }
  for (const id of batch.requests) await run.folder.batches.addResult(id, { type: "unbatched" });
}

export async function recordId({ folder, writer }: RunContext, batch: Batch, id: string): Promise<void> {
  const { provider, requests } = batch;
  await folder.batches.saveBatch({ ...batch, id });
  await writer.emit(`batch/${id}`, { type: "batch.submitted", provider, batch: id, calls: requests.length });
}

/** Submits one batch of these calls, none of which is in an open batch. The caller holds the lock on the batches. */
export async function submitBatch(run: RunContext, ids: string[]): Promise<void> {
  const calls = nextCalls(run, ids);
  const [first] = calls;
  if (!first) return;
  const access = accessTo(run, first.provider);
  const requests = calls.map(({ id }) => id);
  const batch: Batch = { name: randomUUID(), provider: first.provider, requests, createdAt: Date.now() };
  await run.folder.batches.saveBatch(batch);
  try {
    const body = calls.map(({ id, params }) => ({ custom_id: id, params }));
    const { id } = await access.api.create(body, first.beta);
    await recordId(run, batch, id);
  } catch (error) {
    if (!APICallError.isInstance(error)) throw error;
    await handleRejection(error, batch, access);
  }
  for (const id of requests) await run.folder.batches.removeRequest(id);
}
