// What Claude and Gemini need of Chat Completions, through gateways such as OpenRouter and LiteLLM.
import { isRecord, type Json, type JsonObject } from "../../protocol/json.js";

/** Fields of a reply that hold its reasoning and signatures, and that must be sent back with it. */
const REASONING_LISTS = ["reasoning_details", "thinking_blocks"];
/** The fields of a reasoning block that are streamed in pieces. */
const STREAMED_FIELDS = ["text", "summary", "thinking"];

/** Whether `piece` belongs to the block `last`. A signature closes a block, and encrypted data is never split. */
function continues(last: JsonObject, piece: JsonObject): boolean {
  const isSameBlock = last["type"] === piece["type"] && last["index"] === piece["index"];
  const hasMoreText = STREAMED_FIELDS.some((field) => piece[field]);
  const isClosed = Boolean(last["signature"]) && hasMoreText && piece["index"] === undefined;
  return isSameBlock && !isClosed && !last["data"] && !piece["data"];
}

function addPiece(list: Json[], piece: JsonObject): void {
  const last = list.at(-1);
  if (!isRecord(last) || !continues(last, piece)) {
    list.push({ ...piece });
    return;
  }
  for (const [field, value] of Object.entries(piece)) {
    const before = last[field];
    const isJoined = STREAMED_FIELDS.includes(field) && typeof before === "string" && typeof value === "string";
    last[field] = isJoined ? before + value : before || value;
  }
}

/** Adds a streamed delta's reasoning to `fields`, which the assistant's message is later sent back with. */
export function gatherReasoning(delta: JsonObject, fields: JsonObject): void {
  if (isRecord(delta["extra_content"])) fields["extra_content"] = delta["extra_content"];
  for (const name of REASONING_LISTS) {
    const pieces = delta[name];
    for (const piece of Array.isArray(pieces) ? pieces : []) {
      fields[name] ??= [];
      if (isRecord(piece)) addPiece(fields[name] as Json[], piece);
    }
  }
}

/**
 * Adds `cache_control` markers. Claude caches only up to a marker, and only a content part can carry one, not a plain
 * string.
 */
export function markForCache(body: JsonObject): void {
  const messages = body["messages"] as JsonObject[];
  for (const message of [messages[0], messages.at(-1)]) {
    const text = message?.["content"];
    if (message && typeof text === "string" && text !== "")
      message["content"] = [{ type: "text", text, cache_control: { type: "ephemeral" } }];
  }
}
