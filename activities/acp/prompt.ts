import { escapeTags } from "../../protocol/sessions/markup.js";
import { headline } from "../../protocol/text.js";
import { type TranscriptEntry, textOf, toolCallsOf } from "../../protocol/work/transcript.js";

const MAX_HISTORY_CHARS = 40_000;

export const INTERRUPTED =
  "Your turn was interrupted. Keep the work that is done. Check whether your last step took effect, do it again only if it did not, and finish the task.";

/** The id of the CLI session that has seen the entire conversation, if there is one. */
export function sessionOf(conversation: TranscriptEntry[], model: string): string | undefined {
  const last = conversation.findLast(
    (entry) => entry.kind === "turn" || (entry.kind === "reply" && entry.model !== model),
  );
  return last?.kind === "turn" && last.model === model ? last.session : undefined;
}

/** Whether the last turn was interrupted, and the agent has not yet been told so. */
export function wasInterrupted(conversation: TranscriptEntry[]): boolean {
  const last = conversation.findLast(
    ({ kind }) => kind === "turn" || kind === "tool" || kind === "reply" || kind === "note",
  );
  const sinceReply = conversation.slice(conversation.findLastIndex(({ kind }) => kind === "reply") + 1);
  const wasNotified = sinceReply.some((entry) => entry.kind === "note" && entry.reason === "interrupted");
  return (last?.kind === "turn" || last?.kind === "tool") && !wasNotified;
}

function describeEntry(entry: TranscriptEntry): string[] {
  if (entry.kind === "note") return [`You were told: ${entry.text}`];
  if (entry.kind === "tool")
    return [`${entry.isError ? "It failed" : "It gave"}: ${escapeTags(headline(entry.output, 400))}`];
  if (entry.kind !== "reply") return [];
  const calls = toolCallsOf(entry).map(({ name, input }) => `You called: ${name} ${headline(input, 400)}`);
  return [...(textOf(entry) ? [`You said: ${textOf(entry)}`] : []), ...calls];
}

/**
 * The next prompt for a CLI session. A session that has replied before gets only the notes since its last reply. Any
 * other, and a remote agent, gets everything: the system prompt, the task, and the steps so far.
 */
export function promptFor(conversation: TranscriptEntry[], system: string, session?: string): string {
  const repliedAt = conversation.findLastIndex(({ kind }) => kind === "reply");
  const [before, since] = [conversation.slice(0, repliedAt + 1), conversation.slice(repliedAt + 1)];
  const newNotes = since.flatMap((entry) => (entry.kind === "note" ? [entry.text] : []));
  if (before.some((entry) => entry.kind === "turn" && entry.session === session)) return newNotes.join("\n\n");
  const [start] = conversation;
  const steps = [...before, ...since.filter(({ kind }) => kind === "tool")].flatMap(describeEntry).join("\n");
  const omissionNote = steps.length > MAX_HISTORY_CHARS ? "[Earlier steps are left out.]\n" : "";
  return [
    system,
    start?.kind === "start" && start.prompt !== "" && `# Your task\n\n${start.prompt}`,
    steps !== "" && `# What has happened so far\n\n${omissionNote}${steps.slice(-MAX_HISTORY_CHARS)}`,
    newNotes.length > 0 && `# Now\n\n${newNotes.join("\n\n")}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}
