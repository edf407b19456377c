import { hash } from "node:crypto";
import { type TranscriptEntry, toolCallsOf } from "../../protocol/work/transcript.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import type { Transcript } from "../tasks/transcript.js";

/** What the model is shown of the entry. */
function contentOf(entry: TranscriptEntry): unknown {
  if (entry.kind === "reply") return entry.parts;
  if (entry.kind === "tool") return [entry.output, entry.isError];
  return entry.kind === "note" ? entry.text : entry.kind === "compaction" ? entry.summary : undefined;
}

/**
 * Finds a reply that a rewind dropped and that can be reused at no cost. A reply depends only on its request, so it is
 * valid whenever the conversation before it is the same again.
 */
function storedReply({ entries, openedAt }: Transcript): TranscriptEntry | undefined {
  /** By line, a digest of the conversation before it. */
  const keys = new Map<number, string>();
  const replies = new Map<string, TranscriptEntry>();
  let key = "";
  for (let line = openedAt, entry = entries[line]; entry; entry = entries[++line]) {
    keys.set(line, key);
    if (entry.kind === "reply" || entry.kind === "compaction") replies.set(key, entry);
    const content = contentOf(entry);
    if (entry.kind === "rewind") key = keys.get(entry.to) ?? key;
    else if (content !== undefined) key = hash("sha256", JSON.stringify([key, entry.kind, content]));
  }
  const stored = replies.get(key);
  return stored && "usage" in stored ? { ...structuredClone(stored), usage: NO_USAGE } : undefined;
}

/**
 * The entry that replaces a rewound agent's next model call, if any: a stored reply, or a note about earlier edits that
 * are still in the files.
 */
export function nextAfterRewind(transcript: Transcript): TranscriptEntry | undefined {
  const rewinds = transcript.entries.slice(transcript.openedAt).filter((entry) => entry.kind === "rewind");
  if (rewinds.length === 0) return undefined;
  const stored = storedReply(transcript);
  const remaining = [...new Set(rewinds.flatMap((rewind) => rewind.remaining))];
  const text = `An earlier attempt at this task has already edited ${remaining.join(", ")}. Check what is there before you change it, and make no edit twice.`;
  const needsNote =
    remaining.length > 0 && !transcript.steps.some((entry) => entry.kind === "note" && entry.text === text);
  const mayEdit = !stored || (stored.kind === "reply" && toolCallsOf(stored).some(({ name }) => name === "edit_file"));
  return needsNote && mayEdit ? { kind: "note", reason: "rewind", text } : stored;
}
