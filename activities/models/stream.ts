import type { LanguageModelV3StreamPart, LanguageModelV3Usage } from "@ai-sdk/provider";
import type { Reply, ReplyPart } from "../../protocol/work/transcript.js";

type Finish = Extract<LanguageModelV3StreamPart, { type: "finish" }>;
type Prose = Extract<ReplyPart, { text: string }>;

/** Gathers a streamed reply. It rejects unless the provider said why the reply ended, so a cut one is never kept. */
export async function readReply(
  stream: ReadableStream<LanguageModelV3StreamPart>,
  onToken: (text: string | undefined) => void,
): Promise<Pick<Reply, "parts" | "finish"> & { tokens: LanguageModelV3Usage }> {
  const parts: ReplyPart[] = [];
  const open = new Map<string, Prose>();
  let finish: Finish | undefined;
  for await (const part of stream) {
    if ("delta" in part) onToken(part.type === "text-delta" ? part.delta : undefined);
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type}/${part.id}`;
        const prose = open.get(key) ?? { type, text: "" };
        if (!open.has(key)) parts.push(prose);
        open.set(key, prose);
        if ("delta" in part) prose.text += part.delta;
        if (part.providerMetadata) prose.metadata = part.providerMetadata as ReplyPart["metadata"];
        if (part.type.endsWith("end")) open.delete(key);
        break;
      }
      case "tool-call": {
        const metadata = part.providerMetadata as ReplyPart["metadata"];
        parts.push({ type: "tool-call", id: part.toolCallId, name: part.toolName, input: part.input, metadata });
        break;
      }
      case "finish":
        finish = part;
        break;
      case "error":
        throw part.error;
      default:
    }
  }
  const { unified, raw } = finish?.finishReason ?? {};
  if (!finish || unified === "error" || (unified === "other" && raw === undefined)) {
    throw new Error(raw === undefined ? "the stream ended early" : `the stream ended with ${raw}`);
  }
  return {
    parts,
    finish: unified === "length" ? "length" : unified === "content-filter" ? "refused" : "stop",
    tokens: finish.usage,
  };
}
