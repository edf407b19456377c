import type { LanguageModelV3Message } from "@ai-sdk/provider";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import { defang } from "../../protocol/sessions/markup.js";
import type { Reply, TranscriptEntry } from "../../protocol/work/transcript.js";

type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

/** Anthropic caches only up to a mark. The other providers cache by themselves, and ignore it. */
const CACHE_MARK = { anthropic: { cacheControl: { type: "ephemeral" } } };

/** Reasoning and signatures mean something only to the model that made them. */
function assistantParts(reply: Reply, model: string): AssistantPart[] {
  const isOwn = reply.model === model;
  return reply.parts.flatMap((part): AssistantPart[] => {
    const providerOptions = isOwn ? part.metadata : undefined;
    if (part.type === "tool-call") {
      // Providers reject a history with malformed arguments. The tool's result says what was wrong with them.
      const input = tryParseJson(part.input);
      return [
        {
          type: "tool-call",
          toolCallId: part.id,
          toolName: part.name,
          input: isRecord(input) ? input : {},
          providerOptions,
        },
      ];
    }
    const isKept = part.type === "text" ? part.text.trim() !== "" : isOwn;
    return isKept ? [{ type: part.type, text: part.text, providerOptions }] : [];
  });
}

function user(text: string): LanguageModelV3Message {
  return { role: "user", content: [{ type: "text", text }] };
}

export function toPrompt(entries: readonly TranscriptEntry[], model: string): LanguageModelV3Message[] {
  const messages: LanguageModelV3Message[] = [];
  for (const entry of entries) {
    if (entry.kind === "start") {
      messages.push({ role: "system", content: entry.system, providerOptions: CACHE_MARK });
      // The main agent has no task but its user's messages.
      if (entry.prompt !== "") messages.push(user(entry.prompt));
    } else if (entry.kind === "note") {
      messages.push(user(entry.text));
    } else if (entry.kind === "compaction") {
      messages.push(
        user(
          `Your earlier steps no longer fit your context. These are your notes on them:\n\n${defang(entry.summary)}`,
        ),
      );
    } else if (entry.kind === "reply") {
      const content = assistantParts(entry, model);
      if (content.some(({ type }) => type !== "reasoning")) messages.push({ role: "assistant", content });
    } else if (entry.kind === "tool") {
      const output = { type: entry.isError ? "error-text" : "text", value: entry.output } as const;
      const result = { type: "tool-result", toolCallId: entry.callId, toolName: entry.name, output } as const;
      const previous = messages.at(-1);
      if (previous?.role === "tool") previous.content.push(result);
      else messages.push({ role: "tool", content: [result] });
    }
  }
  const last = messages.at(-1);
  if (last) last.providerOptions = CACHE_MARK;
  return messages;
}
