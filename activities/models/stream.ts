import type {
  LanguageModelV3FinishReason,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
} from "@ai-sdk/provider";
import { isRecord, type JsonObject } from "../../protocol/json.js";
import type { ReplyPart, ToolCall } from "../../protocol/work/transcript.js";
import { gatherReasoning } from "./gateways.js";
import { countsInFinish, countsInRawUsage, type TokenCounts } from "./usage.js";

type TextPart = Extract<ReplyPart, { text: string }>;

const NO_REASON: LanguageModelV3FinishReason = { unified: "other", raw: undefined };

/**
 * Accumulates one streamed reply. The partial reply stays readable if the stream fails, so that its cost can be
 * counted.
 */
export class ReplyStream {
  readonly parts: ReplyPart[] = [];
  /** A gateway's own fields of the assistant's message. */
  readonly gatewayFields: JsonObject = {};
  /** The pages that the provider's own search has found. */
  readonly sources: { url: string; title?: string }[] = [];
  counts: TokenCounts = {};
  /** The service tier that the reply is billed at, if that is known. */
  tier: string | undefined;
  /** Whether any stream event has arrived. */
  hasEvents = false;
  /** The first error that the provider sent inside the stream. */
  error: unknown;
  private providerCalls = 0;
  private reported = NO_REASON;
  /** A finish reason from the raw events that the provider's SDK package ignores. */
  private rawReason: LanguageModelV3FinishReason | undefined;
  /**
   * The last non-empty Chat Completions finish reason. Some servers send an empty one in every chunk, even after the
   * real one.
   */
  private chatReason: string | undefined;
  private readonly open = new Map<string, TextPart>();
  /** A call that the output limit cuts off may never be closed. */
  private readonly openCalls = new Map<string, ToolCall>();

  get finishReason(): LanguageModelV3FinishReason {
    return this.rawReason ?? { ...this.reported, raw: this.reported.raw || this.chatReason };
  }

  /** How many searches the provider bills. Gemini reports no calls, but only what it has found. */
  get searches(): number {
    return this.providerCalls || Math.min(1, this.sources.length);
  }

  get isThinking(): boolean {
    return [...this.open.values()].some(({ type }) => type === "reasoning");
  }

  get outputChars(): number {
    return this.parts.reduce((chars, part) => chars + (part.type === "tool-call" ? part.input : part.text).length, 0);
  }

  addPart(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type}/${part.id}`;
        const textPart = this.open.get(key) ?? { type, text: "" };
        if (!this.open.has(key)) this.parts.push(textPart);
        this.open.set(key, textPart);
        if ("delta" in part) textPart.text += part.delta;
        if (part.providerMetadata) textPart.metadata = part.providerMetadata as ReplyPart["metadata"];
        if (part.type.endsWith("end")) this.open.delete(key);
        break;
      }
      case "tool-input-start":
        this.openCalls.set(part.id, this.addCall(part.id, part.toolName));
        break;
      case "tool-input-delta": {
        const call = this.openCalls.get(part.id);
        if (call) call.input += part.delta;
        break;
      }
      case "tool-call": {
        const { toolCallId: id, toolName, input, providerMetadata: metadata } = part;
        Object.assign(this.openCalls.get(id) ?? this.addCall(id, toolName), { name: toolName, input, metadata });
        this.openCalls.delete(id);
        if (part.providerExecuted) this.providerCalls++;
        break;
      }
      case "source":
        if (part.sourceType === "url") this.sources.push({ url: part.url, title: part.title });
        break;
      case "raw":
        this.hasEvents = true;
        if (isRecord(part.rawValue)) this.addRawEvent(part.rawValue);
        break;
      case "stream-start":
        // OpenAI's SDK package drops the tier for a model that has none.
        if (part.warnings.some((one) => "feature" in one && one.feature === "serviceTier")) this.tier = "default";
        break;
      case "finish":
        for (const { serviceTier } of Object.values(part.providerMetadata ?? {}))
          if (typeof serviceTier === "string") this.tier = serviceTier;
        this.reported = part.finishReason;
        if (part.usage.inputTokens.total) this.counts = countsInFinish(part.usage);
        break;
      case "error":
        this.error ??= part.error;
        break;
      default:
    }
  }

  /** Adds a reply that was not streamed. */
  addWhole({ content, finishReason, usage }: LanguageModelV3GenerateResult): void {
    for (const part of content) {
      if (part.type === "tool-call") this.addPart(part);
      if (part.type !== "text" && part.type !== "reasoning") continue;
      this.parts.push({ type: part.type, text: part.text, metadata: part.providerMetadata as ReplyPart["metadata"] });
    }
    this.addPart({ type: "finish", finishReason, usage });
  }

  /** Reads usage, reasoning and finish reasons from an event in the provider's own format. */
  addRawEvent(event: Record<string, unknown>): void {
    const { type, message, response, choices } = event;
    const [choice] = Array.isArray(choices) ? (choices as JsonObject[]) : [];
    if (isRecord(choice?.["delta"])) gatherReasoning(choice["delta"], this.gatewayFields);
    if (typeof choice?.["finish_reason"] === "string") this.chatReason = choice["finish_reason"] || this.chatReason;
    // Anthropic reports input tokens in its first event, and the Responses API reports usage in its failure event.
    const usage = [event, message, response].map((holder) => isRecord(holder) && holder["usage"]).find(isRecord);
    if (usage) this.counts = { ...this.counts, ...countsInRawUsage(usage, type === "message_start") };
    if (type === "response.refusal.delta" || type === "response.refusal.done")
      this.rawReason = { unified: "content-filter", raw: "refusal" };
    const status = type === "response.incomplete" ? "incomplete" : isRecord(response) && response["status"];
    const isUnexplained = isRecord(response) && !isRecord(response["incomplete_details"]);
    if (isUnexplained && (status === "incomplete" || status === "failed" || status === "cancelled"))
      this.rawReason ??= { unified: "other", raw: status };
  }

  private addCall(id: string, name: string): ToolCall {
    const call: ToolCall = { type: "tool-call", id, name, input: "" };
    this.parts.push(call);
    return call;
  }
}
