import type {
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { escapeTags } from "../../protocol/sessions/markup.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import {
  type Image,
  type Reply,
  shownOutput,
  type ToolCall,
  type TranscriptEntry,
} from "../../protocol/work/transcript.js";
import { ToolCallIds } from "./call-ids.js";
import { nameOf } from "./failure.js";

type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

/** Anthropic caches only up to a marker. The other providers cache automatically, and ignore the marker. */
const CACHE_MARK = { anthropic: { cacheControl: { type: "ephemeral" } } };

/** What Google's docs say to send for a call that Gemini did not sign. */
const NO_SIGNATURE = "skip_thought_signature_validator";

const IMAGE_LEFT_OUT = "[You cannot be shown this image. Do not guess what is in it.]";

export function isClaude({ id }: ModelChoice): boolean {
  return /claude/i.test(id);
}

/**
 * The index of the first entry whose reasoning may be sent back. Claude's reasoning is tied to the system prompt and
 * the tools, of which `prefix` is a digest. Its oldest blocks may be omitted, but none from the middle, so Claude gets
 * the blocks since `prefix` last changed.
 */
export function reasoningStart(entries: readonly TranscriptEntry[], choice: ModelChoice, prefix: string): number {
  const isStale = (reply: Reply): boolean =>
    isClaude(choice) && (reply.model !== nameOf(choice) || reply.prefix !== prefix);
  return Math.max(
    entries.findLastIndex((entry) => entry.kind === "reply" && isStale(entry)) + 1,
    entries.findLastIndex((entry) => entry.kind === "reply" && entry.restartsReasoning),
  );
}

/** The package for Chat Completions stores Gemini's signature under one key, and looks for it under another. */
function callOptions(
  metadata: SharedV3ProviderOptions | undefined,
  choice: ModelChoice,
  isSigned: boolean,
): SharedV3ProviderOptions | undefined {
  if (choice.provider.api !== "openai-compatible") return metadata;
  const standIn = !isSigned && /gemini-(?![12]\b)/i.test(choice.id) ? NO_SIGNATURE : undefined;
  return { google: { thoughtSignature: metadata?.["compatible"]?.["thoughtSignature"] ?? standIn } };
}

/** Providers refuse a history with a malformed name or arguments. The tool's result says what was wrong with them. */
function wellFormedCall({ name, input }: ToolCall): { toolName: string; input: object } {
  const parsed = tryParseJson(input);
  return { toolName: name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed", input: isRecord(parsed) ? parsed : {} };
}

function assistantParts(reply: Reply, choice: ModelChoice, ids: ToolCallIds, withReasoning: boolean): AssistantPart[] {
  return reply.parts.flatMap((part): AssistantPart[] => {
    const metadata = withReasoning ? part.metadata : undefined;
    if (part.type === "tool-call") {
      const toolCallId = ids.next(part.id, reply.model === nameOf(choice));
      const providerOptions = callOptions(metadata, choice, withReasoning);
      return [{ type: "tool-call", toolCallId, ...wellFormedCall(part), providerOptions }];
    }
    const isKept = part.type === "text" ? part.text.trim() !== "" : withReasoning;
    return isKept ? [{ type: part.type, text: part.text, providerOptions: metadata }] : [];
  });
}

function user(text: string): LanguageModelV3Message {
  return { role: "user", content: [{ type: "text", text: text.trim() ? text : "[empty]" }] };
}

/**
 * Reasoning and signatures go only to the model that made them, and only from the entry `reasoningFrom` on. `imageData`
 * gives an image in base64, and without it images are left out.
 */
export function toPrompt(
  entries: readonly TranscriptEntry[],
  choice: ModelChoice,
  reasoningFrom: number,
  imageData?: (image: Image) => string | undefined,
): LanguageModelV3Message[] {
  const messages: LanguageModelV3Message[] = [];
  const ids = new ToolCallIds(choice.provider.api !== "openai-compatible" || isClaude(choice));
  /** Results are matched to calls by their order, since some servers reuse ids. */
  let unanswered: Extract<AssistantPart, { type: "tool-call" }>[] = [];
  const images: LanguageModelV3FilePart[] = [];
  for (const [index, entry] of entries.entries()) {
    if (entry.kind === "start") {
      messages.push({ role: "system", content: entry.system, providerOptions: CACHE_MARK });
      // The main agent has no task but its user's messages.
      if (entry.prompt !== "") messages.push(user(entry.prompt));
    } else if (entry.kind === "note") {
      messages.push(user(entry.text));
    } else if (entry.kind === "compaction") {
      messages.push(
        user(
          `Your earlier steps no longer fit your context. These are your notes on them:\n\n${escapeTags(entry.summary)}`,
        ),
      );
    } else if (entry.kind === "reply") {
      const withReasoning = entry.model === nameOf(choice) && index >= reasoningFrom;
      const content = assistantParts(entry, choice, ids, withReasoning);
      const providerOptions = withReasoning ? entry.metadata : undefined;
      unanswered = content.filter((part) => part.type === "tool-call");
      if (content.some(({ type }) => type !== "reasoning"))
        messages.push({ role: "assistant", content, providerOptions });
    } else if (entry.kind === "tool") {
      const { toolCallId = entry.callId, toolName = entry.name } = unanswered.shift() ?? {};
      const data = entry.image && imageData?.(entry.image);
      const image = entry.image && data !== undefined ? { data, mediaType: entry.image.mediaType } : undefined;
      const text = (shownOutput(entry) || "[No output.]") + (entry.image && !image ? `\n${IMAGE_LEFT_OUT}` : "");
      // Chat Completions takes an image only from the user, so there it follows the reply's last result.
      const isInline = image !== undefined && choice.provider.api !== "openai-compatible";
      if (image && !isInline) images.push({ type: "file", ...image });
      const output: LanguageModelV3ToolResultOutput = isInline
        ? {
            type: "content",
            value: [
              { type: "text", text },
              { type: "image-data", ...image },
            ],
          }
        : { type: entry.isError ? "error-text" : "text", value: text };
      const result = { type: "tool-result", toolCallId, toolName, output } as const;
      const previous = messages.at(-1);
      if (previous?.role === "tool") previous.content.push(result);
      else messages.push({ role: "tool", content: [result] });
      if (unanswered.length === 0 && images.length > 0)
        messages.push({
          role: "user",
          content: [{ type: "text", text: "The images that you have just read:" }, ...images.splice(0)],
        });
    }
  }
  const last = messages.at(-1);
  if (last) last.providerOptions = { ...last.providerOptions, ...CACHE_MARK };
  return messages;
}
