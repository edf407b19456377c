import { isModelStep, type ModelStep, type TranscriptEntry, toolCallsOf } from "../../protocol/work/transcript.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import type { Transcript } from "../tasks/transcript.js";
import { keyAfter } from "./keys.js";

/** Finds a reply that a rewind dropped, and whose conversation is the same again. It needs only the run's records. */
function storedReply({ entries, openedAt }: Transcript): TranscriptEntry | undefined {
  /** By line, a digest of the conversation before it. */
  const keys = new Map<number, string>();
  const replies = new Map<string, ModelStep>();
  let key = "";
  for (let line = openedAt, entry = entries[line]; entry; entry = entries[++line]) {
    keys.set(line, key);
    if (isModelStep(entry)) replies.set(key, entry);
    key = entry.kind === "rewind" ? (keys.get(entry.to) ?? key) : keyAfter(key, entry);
  }
  const stored = replies.get(key);
  return stored && { ...structuredClone(stored), usage: NO_USAGE, notReused: undefined };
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
