import {
  isFollowUp,
  type ModelStep,
  type Reply,
  shownOutput,
  type TranscriptEntry,
  textOf,
  toolCallsOf,
} from "../../protocol/work/transcript.js";
import { NO_USAGE, tokensOf } from "../../protocol/work/usage.js";
import { ModelFailure } from "../models/failure.js";
import type { Model } from "../models/model.js";
import { isToolCallAsText } from "./text-calls.js";

const COMPACTION_THRESHOLD = 0.8;
/** Deliberately low, so that token counts are overestimated. */
const CHARS_PER_TOKEN = 3;
const SHORTEST_RECORD_CHARS = 1000;

const SUMMARY_PROMPT =
  "You are given the record of an agent's work on a task. The agent will go on from your notes alone. Write down what it was asked and told to keep to, what it has done and changed, what it has found, with exact paths, names and errors, and what is left to do. Be complete and brief.";
const RETRY_PROMPT = "Your last notes could not be used. Write at most 800 words of plain text, and call no tool.";

/**
 * The entries that the model is shown. After a compaction, these are the task, the latest summary and follow-up, any
 * unanswered notes, and the steps since. The user asks for a compaction between turns, so that one keeps no follow-up.
 */
export function visibleEntries(conversation: TranscriptEntry[]): TranscriptEntry[] {
  const at = conversation.findLastIndex(({ kind }) => kind === "compaction");
  if (at === -1) return conversation;
  const before = conversation.slice(0, at);
  const answered = before.findLastIndex(({ kind }) => kind === "reply" || kind === "end");
  const followUp = before.findLastIndex(isFollowUp);
  const isRequested = before.findLastIndex(({ kind }) => kind === "compact") > followUp;
  const notes = before.filter(
    (entry, index) =>
      !isRequested &&
      entry.kind === "note" &&
      entry.reason !== "continue" &&
      (index === followUp || index > Math.max(followUp, entry.reason === "message" ? -1 : answered)),
  );
  return [...conversation.slice(0, 1), ...conversation.slice(at, at + 1), ...notes, ...conversation.slice(at + 1)];
}

function describe(entry: TranscriptEntry): string {
  switch (entry.kind) {
    case "start":
      return entry.prompt && `Task: ${entry.prompt}`;
    case "compaction":
      return `Earlier notes: ${entry.summary}`;
    case "reply":
      return [`Agent: ${textOf(entry)}`, ...toolCallsOf(entry).map(({ name, input }) => `Calls ${name} ${input}`)].join(
        "\n",
      );
    case "tool":
      return `Result of ${entry.name}: ${shownOutput(entry)}`;
    case "note":
      return `Told: ${entry.text}`;
    default:
      return "";
  }
}

export function isNearlyFull(visible: TranscriptEntry[], { contextWindow }: Model): boolean {
  const at = visible.findLastIndex(({ kind }) => kind === "reply");
  const reply = visible[at];
  if (reply?.kind !== "reply") return false;
  const since = visible.slice(at + 1).reduce((chars, entry) => chars + describe(entry).length, 0);
  return (
    tokensOf(reply.usage) + tokensOf(reply.usage.reuse?.saved ?? NO_USAGE) + since / CHARS_PER_TOKEN >
    contextWindow * COMPACTION_THRESHOLD
  );
}

/** Joins the texts into about `maxChars` characters. Short texts stay intact, and long ones lose their middles. */
function fit(texts: string[], maxChars: number): string {
  let each = maxChars;
  while (each > 1 && texts.reduce((chars, text) => chars + Math.min(text.length, each), 0) > maxChars) each *= 0.9;
  const half = Math.ceil(each / 2);
  return texts
    .map((text) => (text.length <= each ? text : `${text.slice(0, half)} [cut] ${text.slice(-half)}`))
    .join("\n\n");
}

/** A summary replaces all that the agent knows, so an incomplete summary is rejected. */
function findProblem(reply: Reply): string | undefined {
  const text = textOf(reply);
  if (reply.finish === "length") return "was cut off at the output limit while it summed up the conversation";
  if (toolCallsOf(reply).length > 0 || isToolCallAsText(text, []))
    return "called a tool in place of summing up the conversation";
  return text.trim() === "" ? "gave an empty summary of the conversation" : undefined;
}

/**
 * Asks the model to summarize the steps. They are sent as plain text, and shortened until they fit the context window.
 */
export async function compact(
  visible: TranscriptEntry[],
  model: Model,
  { hasFailed, focus }: { hasFailed: boolean; focus?: string },
): Promise<ModelStep> {
  const texts = visible.map(describe).filter(Boolean);
  const system = [SUMMARY_PROMPT, hasFailed && RETRY_PROMPT, focus && `The user asks this of your notes: ${focus}`]
    .filter(Boolean)
    .join(" ");
  // A local server truncates a reply at the end of the context window, so a second attempt leaves more room.
  const share = hasFailed ? COMPACTION_THRESHOLD / 2 : COMPACTION_THRESHOLD;
  for (let maxChars = model.contextWindow * share * CHARS_PER_TOKEN; ; ) {
    const prompt = fit(texts, maxChars);
    try {
      const reply = await model.ask([{ kind: "start", pass: 0, role: "", system, prompt }], [], { findProblem });
      return { kind: "compaction", model: reply.model, summary: textOf(reply).trim(), usage: reply.usage };
    } catch (error) {
      maxChars = Math.min(maxChars, prompt.length) / 2;
      if (!(error instanceof ModelFailure) || error.kind !== "overflow" || maxChars < SHORTEST_RECORD_CHARS)
        throw error;
    }
  }
}
