import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Draft } from "../../project/records/draft.js";
import { unlessMissing } from "../../project/system/files.js";
import type { ModelChoice, Provider } from "../../protocol/setup/models.js";
import { type Image, isModelStep, type Reply, type TranscriptEntry } from "../../protocol/work/transcript.js";
import { asMiss, NO_USAGE, type Usage } from "../../protocol/work/usage.js";
import type { TaskContext } from "../tasks/context.js";
import { withoutStalling } from "../tasks/task-control.js";
import { batchedMessage, readMessage } from "./batched-call.js";
import { cacheablePrefixes, waitForCache } from "./cache-warming.js";
import { resolveEffort } from "./effort.js";
import { exchange } from "./exchange.js";
import { classifyFailure, isServerError, isUnanswered, ModelFailure, nameOf } from "./failure.js";
import { type OptionalPart, partToOmit } from "./fallbacks.js";
import type { Fault } from "./faults.js";
import { checkFinish } from "./finish.js";
import { type Connection, connect } from "./providers.js";
import { buildRequest, inputChars, type ModelRequest, type RequestSettings } from "./request.js";
import { searchRequest } from "./search.js";
import { ReplyStream } from "./stream.js";
import type { ToolDeclaration } from "./tool-schemas.js";
import { ESTIMATED_CHARS_PER_TOKEN, hasCacheDiscount, priceUsage } from "./usage.js";

const ASSUMED_CONTEXT_WINDOW = 128_000;
/** Total attempts, by fault, for a request that failed without costing anything. */
const MAX_TRIES: Partial<Record<Fault, number>> = { "server-error": 3, unreachable: 2 };
const FIRST_DELAY_MS = 250;

interface AskOptions {
  draft?: Draft;
  /** Returns why a complete reply is useless to the caller, if it is. The reply then counts as broken. */
  findProblem?: (reply: Reply) => string | undefined;
}

/** By model, effort and tools: the request parts that the provider rejected, and without which it answered. */
const knownOmissions = new Map<string, OptionalPart[]>();

/** The key of the event that says that the provider has responded. */
export function answeredKey({ id }: Provider): string {
  return `answered/${id}`;
}

/** Waits with exponential backoff and jitter. */
export function backOff(tries: number, signal: AbortSignal): Promise<void> {
  return sleep(FIRST_DELAY_MS * 2 ** (tries - 1) * (1 + Math.random() / 4), undefined, { signal });
}

/** Makes one agent's model calls, retries those that fail at no cost, and records their usage. */
export class Model {
  readonly contextWindow: number;
  private readonly context: TaskContext;
  readonly settings: RequestSettings;
  private readonly connection: Connection;
  /** The provider has rejected one of this agent's images. */
  private omitsImages = false;

  private constructor(context: TaskContext, settings: RequestSettings, connection: Connection) {
    this.context = context;
    this.settings = settings;
    this.connection = connection;
    this.contextWindow =
      settings.choice.provider.contextWindow ?? connection.listing?.contextWindow ?? ASSUMED_CONTEXT_WINDOW;
  }

  static async open(context: TaskContext, choice: ModelChoice, askedEffort?: string): Promise<Model> {
    const connection = await connect(choice);
    const { effort, warning } = resolveEffort(choice, askedEffort);
    if (warning) await context.run.writer.warn(warning);
    const { economy } = context.run.setup;
    if (economy && choice.provider.api === "openai-compatible")
      await context.run.writer.warn(`${choice.provider.id} has no half-price tier, so --economy has no effect on it.`);
    const imageData = ({ id }: Image): string | undefined =>
      unlessMissing(() => readFileSync(context.run.folder.imagePath(id), "base64"));
    return new Model(
      context,
      { choice, effort, isListed: connection.listing !== undefined, economy, imageData },
      connection,
    );
  }

  /**
   * Returns one reply, or rejects with a {@link ModelFailure}. It pays for at most one request, so that the caller can
   * check the budget before the next. The cost of a failed request is added to the transcript. A call that has to wait
   * for a batch rejects with `Queued`, and the same call later returns its reply.
   */
  async ask(entries: readonly TranscriptEntry[], tools: ToolDeclaration[], options: AskOptions = {}): Promise<Reply> {
    const { control, transcript } = this.context;
    const { choice, effort } = this.settings;
    const key = JSON.stringify([nameOf(choice), effort, tools.filter(({ isForeign }) => isForeign)]);
    const { queuedCall: queued } = transcript;
    const omitted = new Set(
      queued?.model === nameOf(choice) ? (queued.omitted as OptionalPart[]) : knownOmissions.get(key),
    );
    if (this.omitsImages) omitted.add("images");
    for (let tries = 1; ; ) {
      const request = buildRequest(this.settings, entries, tools, omitted);
      const recorded = transcript.entries.length;
      try {
        const call = { choice, connection: this.connection, request, entries, omitted: [...omitted] };
        const message = await batchedMessage(this.context, call);
        const reply = await this.receive(request, options, (stream) =>
          message ? readMessage(call, message, stream) : this.send(request, stream, options),
        );
        await this.remember(key, omitted);
        return reply;
      } catch (error) {
        if (!(error instanceof ModelFailure) || transcript.entries.length > recorded) throw error;
        const { rejection } = error.details;
        const part = rejection && partToOmit(rejection, request.sent);
        if (part) omitted.add(part);
        else if (tries < (MAX_TRIES[error.kind] ?? 1)) await backOff(tries++, control.signal);
        else throw error;
        control.throwIfShouldStop();
      }
    }
  }

  /** Has the provider search the web. A failure is left to the agent, so nothing is retried. */
  async search(query: string): Promise<{ reply: Reply; sources: ReplyStream["sources"] }> {
    const request = searchRequest(this.settings, query);
    let sources: ReplyStream["sources"] = [];
    const reply = await this.receive(request, {}, (stream) => {
      ({ sources } = stream);
      return this.send(request, stream, {});
    });
    return { reply, sources };
  }

  private async send(request: ModelRequest, reply: ReplyStream, { draft }: AskOptions): Promise<void> {
    const { control, transcript } = this.context;
    const { choice } = this.settings;
    const isFirst = !transcript.conversation.some(isModelStep);
    const mayShare = isFirst && hasCacheDiscount({ price: choice.price, listing: this.connection.listing });
    const onOutput = await waitForCache(mayShare ? cacheablePrefixes(choice, request.options) : []);
    const exchanging = exchange(this.connection, {
      choice,
      request,
      reply,
      signal: control.signal,
      onProgress: () => control.progress(),
      onOutput,
      onText: (text) => draft?.add(text),
    }).finally(() => {
      onOutput();
      draft?.end();
    });
    // A flex call is silent while it waits for capacity.
    await (request.sent.has("flex") ? withoutStalling(control, exchanging) : exchanging);
  }

  /** Makes a reply of what `read` adds to the stream, or records what a failure has cost. */
  private async receive(
    request: ModelRequest,
    { findProblem }: AskOptions,
    read: (stream: ReplyStream) => Promise<void>,
  ): Promise<Reply> {
    const { control, transcript } = this.context;
    const { choice } = this.settings;
    const model = nameOf(choice);
    const stream = new ReplyStream();
    try {
      await read(stream);
      const { parts, gatewayFields } = stream;
      const reply: Reply = {
        kind: "reply",
        model,
        parts,
        finish: checkFinish(stream, model),
        usage: await this.usageOf(request, stream),
        metadata: Object.keys(gatewayFields).length > 0 ? { openaiCompatible: gatewayFields } : undefined,
        ...request.replyFields,
      };
      const problem = findProblem?.(reply);
      if (problem) throw new ModelFailure("broken", `${model} ${problem}.`);
      await this.recordProviderAnswered();
      return reply;
    } catch (error) {
      const isInterrupted = control.signal.aborted;
      const failure = classifyFailure(error, choice, this.context.run.writer.hasEmitted(answeredKey(choice.provider)));
      const isPaid = Boolean(stream.counts.input || stream.counts.output || stream.outputChars);
      const isBroken = failure.kind === "broken" || (isPaid && isServerError(failure));
      const brokenBy = isBroken && !isInterrupted ? failure.message : undefined;
      if (isPaid || brokenBy) {
        const usage = isPaid ? await this.usageOf(request, stream) : NO_USAGE;
        const isMiss = isPaid && this.context.task.reuse;
        await transcript.add({ kind: "spending", model, usage: isMiss ? asMiss(usage) : usage, error: brokenBy });
      }
      control.signal.throwIfAborted();
      if (!isUnanswered(error)) await this.recordProviderAnswered();
      throw failure;
    }
  }

  private async usageOf(request: ModelRequest, { counts, outputChars, tier, searches }: ReplyStream): Promise<Usage> {
    const { choice } = this.settings;
    const isFlex = request.sent.has("flex");
    const chars = { input: () => inputChars(request), output: outputChars };
    const isDiscounted = tier === undefined ? isFlex : /flex|batch/i.test(tier);
    if (isFlex && !isDiscounted) await this.warnOfFullPrice();
    const usage = priceUsage({ ...counts, searches }, chars, {
      price: choice.price,
      listing: this.connection.listing,
      isDiscounted,
    });
    if (usage.estimated) {
      await this.warn(
        `${nameOf(choice)} did not report the token usage of a reply. The cost and the budget count an estimate of one token for every ${ESTIMATED_CHARS_PER_TOKEN} characters.`,
      );
    }
    return usage;
  }

  /**
   * Remembers the omitted parts for other agents. Rejected reasoning or a rejected image may be specific to one
   * conversation, so neither is.
   */
  private async remember(key: string, omitted: ReadonlySet<OptionalPart>): Promise<void> {
    const { choice, effort } = this.settings;
    const lasting = [...omitted].filter((part) => part !== "reasoning" && part !== "images");
    this.omitsImages = omitted.has("images");
    if (this.omitsImages)
      await this.warn(`${nameOf(choice)} refuses an image that an agent has read, so that agent is shown none.`);
    if (lasting.length > 0) knownOmissions.set(key, lasting);
    if (omitted.has("effort")) await this.warn(`The effort "${effort}" has no effect: ${nameOf(choice)} refuses it.`);
    if (omitted.has("flex")) await this.warnOfFullPrice();
  }

  private warnOfFullPrice(): Promise<void> {
    return this.warn(`${nameOf(this.settings.choice)} has no flex tier, so --economy has no effect on it.`);
  }

  /**
   * Records that the provider has responded. A failed write is ignored so that the reply is not lost, and is retried on
   * the next reply.
   */
  private async recordProviderAnswered(): Promise<void> {
    const { writer } = this.context.run;
    const { provider } = this.settings.choice;
    const key = answeredKey(provider);
    if (writer.hasEmitted(key)) return;
    await writer.emit(key, { type: "provider.answered", provider: provider.id }).catch(() => undefined);
  }

  /** A warning that cannot be written is dropped, so that the reply is not lost with it. */
  private warn(text: string): Promise<void> {
    return this.context.run.writer.warn(text).catch(() => undefined);
  }
}
