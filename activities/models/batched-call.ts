// A model call that goes through a batch. The provider's SDK package builds its body and reads its result.
import { APICallError, type LanguageModelV3GenerateResult } from "@ai-sdk/provider";
import type { BatchRequest, BatchResult } from "../../project/batches/records.js";
import type { JsonObject } from "../../protocol/json.js";
import type { ModelChoice, Provider } from "../../protocol/setup/models.js";
import type { QueuedCall, TranscriptEntry } from "../../protocol/work/transcript.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { tokensOf, type Usage } from "../../protocol/work/usage.js";
import { keyAfter, keyOf } from "../reuse/keys.js";
import type { TaskContext } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";
import { classifyFailure, ModelFailure, nameOf } from "./failure.js";
import type { Fault } from "./faults.js";
import type { Connection } from "./providers.js";
import { inputChars, type ModelRequest } from "./request.js";
import type { ReplyStream } from "./stream.js";
import { hooksBySignal, type RequestHooks } from "./transport.js";
import { priceUsage } from "./usage.js";

/** The HTTP status that each type of error has outside a batch. */
const STATUSES: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  overloaded_error: 529,
};
/** After any other fault the call is submitted again. A bad key or an empty account then shows in the submission. */
const LASTING_FAULTS: Fault[] = ["overflow", "refused", "unknown-model", "unusable"];
const MAX_SUBMISSIONS = 10;
/** What the budget sets aside for a reply that is yet to come. */
const EXPECTED_OUTPUT_TOKENS = 1000;

export interface BatchedCall {
  choice: ModelChoice;
  connection: Connection;
  request: ModelRequest;
  /** The conversation that `request` was built from, and the optional parts that it lacks. */
  entries: readonly TranscriptEntry[];
  omitted: string[];
}

/** Suspends an agent whose call is now in the records, and waits for a batch. */
export class Queued extends Suspension {
  readonly call: QueuedCall;

  constructor(call: QueuedCall) {
    super({ reason: "batch", request: call.request, expected: call.expected });
    this.call = call;
  }
}

/** The key of the warning that the provider has no batches. */
export function noBatchesKey({ id }: Provider): string {
  return `no-batches/${id}`;
}

/**
 * The id of the call in the records and at the provider. It stays the same until the task pays for a reply, so a crash
 * cannot cause a second submission, and no result is used twice.
 */
function requestId({ run, task, transcript }: TaskContext, { choice, entries, omitted }: BatchedCall): string {
  const paid = transcript.entries.filter((entry) => entry.kind === "spending" || tokensOf(usageOf([entry])) > 0);
  const prompt = entries.find((entry) => entry.kind === "start")?.prompt;
  const first = keyOf(run.folder.runId, task.id, paid.length, nameOf(choice), omitted.toSorted(), prompt);
  return entries.reduce(keyAfter, first).slice(0, 32);
}

function errorOf({ error }: Extract<BatchResult, { type: "errored" }>): APICallError {
  const responseBody = JSON.stringify(error);
  const statusCode = Object.entries(STATUSES).find(([type]) => responseBody.includes(`"type":"${type}"`))?.[1] ?? 500;
  return new APICallError({ message: responseBody, url: "", requestBodyValues: undefined, statusCode, responseBody });
}

/** Throws unless the call, which has this result or none, should be submitted. */
function checkMaySubmit({ run, transcript }: TaskContext, choice: ModelChoice, result?: BatchResult): void {
  const failure = result?.type === "errored" ? classifyFailure(errorOf(result), choice, true) : undefined;
  const isOfThisPass = result?.type === "errored" && result.pass === run.writer.pass;
  if (failure && isOfThisPass && LASTING_FAULTS.includes(failure.kind)) throw failure;
  if (transcript.sinceLastStep.filter(({ kind }) => kind === "queued").length < MAX_SUBMISSIONS) return;
  const last = failure?.message ?? `The last was ${result?.type ?? "not answered"}.`;
  throw new ModelFailure("refused", `${MAX_SUBMISSIONS} batches in a row gave no reply to the same call. ${last}`);
}

/** Runs the call through the SDK package, with `answer` in place of the network. */
function generate(
  { connection, request }: BatchedCall,
  answer: RequestHooks["answer"],
): PromiseLike<LanguageModelV3GenerateResult> {
  const { signal } = new AbortController();
  hooksBySignal.set(signal, { answer });
  return connection.model.doGenerate({ ...request.options, abortSignal: signal });
}

/**
 * A batch outlasts the usual five minutes of the prompt cache, so its marks ask for an hour. That doubles the price of what
 * is marked, so a first prompt, which may be the only one, is not.
 */
function markForBatch(params: JsonObject): void {
  const { system = [], messages } = params as { system?: JsonObject[]; messages: { content: JsonObject[] }[] };
  for (const block of [...system, ...messages.flatMap(({ content }) => content)]) {
    if (!block["cache_control"]) continue;
    if (messages.length > 1 || system.includes(block)) block["cache_control"] = { type: "ephemeral", ttl: "1h" };
    else delete block["cache_control"];
  }
}

function toBatchRequest(call: BatchedCall): Promise<BatchRequest> {
  return new Promise((resolve, reject) => {
    const capture: RequestHooks["answer"] = (params, headers) => {
      markForBatch(params);
      resolve({ provider: call.choice.provider.id, params, beta: headers["anthropic-beta"] });
      return {};
    };
    generate(call, capture).then(undefined, reject);
  });
}

function expectedUsage({ choice, connection, request }: BatchedCall): Usage {
  const chars = { input: () => inputChars(request), output: 0 };
  const prices = { price: choice.price, listing: connection.listing, isDiscounted: true };
  return priceUsage({ output: EXPECTED_OUTPUT_TOKENS }, chars, prices);
}

/**
 * Returns the message with which a batch has answered the call, or `undefined` if the call has to be made directly.
 * Throws {@link Queued} if it has to wait for a batch, and a {@link ModelFailure} if the provider has rejected it.
 */
export async function batchedMessage(context: TaskContext, call: BatchedCall): Promise<JsonObject | undefined> {
  const { run, transcript } = context;
  const { batches } = run.folder;
  const { choice, omitted } = call;
  const model = nameOf(choice);
  // A reply that is paid for is used even if the instructions or tools have changed since, or `--economy` is now off.
  const { queuedCall } = transcript;
  const awaited = queuedCall?.model === model ? batches.result(queuedCall.request) : undefined;
  if (awaited?.type === "succeeded") return awaited.message;
  if (!run.setup.economy || choice.provider.api !== "anthropic") return undefined;
  const request = requestId(context, call);
  const result = batches.result(request);
  if (result?.type === "succeeded") return result.message;
  if (result?.type === "unbatched" || run.writer.hasEmitted(noBatchesKey(choice.provider))) return undefined;
  checkMaySubmit(context, choice, result);
  if (result?.type === "expired") await run.writer.warn("Calls have expired in their batch, and are submitted again.");
  if (result) await batches.removeResult(request);
  await batches.addRequest(request, await toBatchRequest(call));
  throw new Queued({ kind: "queued", request, model, omitted, expected: expectedUsage(call) });
}

/** Adds a batch's message to `reply`. Its usage is added even if the rest cannot be read. */
export async function readMessage(call: BatchedCall, message: JsonObject, reply: ReplyStream): Promise<void> {
  reply.tier = "batch";
  reply.addRawEvent({ message });
  reply.addWhole(await generate(call, () => message));
}
