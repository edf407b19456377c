// A reply depends only on its request, so it is kept under a digest of the conversation before it.
import { hash } from "node:crypto";
import { shownOutput, type TranscriptEntry } from "../../protocol/work/transcript.js";

export function keyOf(...parts: unknown[]): string {
  return hash("sha256", JSON.stringify(parts));
}

/** What the model is shown of an entry that follows the prompt. */
function contentOf(entry: TranscriptEntry): unknown {
  if (entry.kind === "reply") return [entry.model, entry.parts, entry.metadata];
  if (entry.kind === "tool") return [shownOutput(entry), entry.isError];
  return entry.kind === "note" ? entry.text : entry.kind === "compaction" ? entry.summary : undefined;
}

/** The key of the conversation `key`, once `entry` is added to it. */
export function keyAfter(key: string, entry: TranscriptEntry): string {
  const content = contentOf(entry);
  return content === undefined ? key : keyOf(key, entry.kind, content);
}
