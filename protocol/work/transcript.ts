import type { JsonObject } from "../json.js";
import type { Outcome } from "./calls.js";
import type { Basis, FileChange } from "./changes.js";
import { sumUsage, type Usage } from "./usage.js";

export interface ToolCall {
  type: "tool-call";
  id: string;
  name: string;
  /** As the model wrote it, which may not be JSON. */
  input: string;
}

export interface ToolResult {
  output: string;
  isError: boolean;
  /** What the tool did. None if it did not run, or has no bearing on files. */
  effect?: Effect;
}

/** Paths are relative to the workspace's root. */
export interface Effect {
  /** `other` is a command, the web, another program or a subagent: what cannot be repeated just to compare its output. */
  kind: "read" | "write" | "other";
  /** The position in changes.jsonl when it began. */
  seen: number;
  /** The file that it wrote or tried to, and what came of that. */
  target?: string;
  change?: FileChange;
  /** The one that `change` is in, if that is not the agent's own. */
  workspace?: string;
  /** The file whose present content the agent now knows. */
  knows?: { path: string; fingerprint: string | null };
}

/** `metadata` is the provider's own, such as a reasoning signature, and goes back to it unchanged. */
export type ReplyPart = ({ type: "text" | "reasoning"; text: string } | ToolCall) & {
  metadata?: Record<string, JsonObject>;
};

export interface Reply {
  kind: "reply";
  model: string;
  parts: ReplyPart[];
  /** `length`: cut off at the output limit. `refused`: withheld by a coding CLI's provider. */
  finish: "stop" | "length" | "refused";
  usage: Usage;
  /** How many of its input tokens the provider read from its cache. */
  cachedTokens?: number;
  /** As a part's, but of the whole message. */
  metadata?: Record<string, JsonObject>;
  /** A digest of the system prompt and tools, if its reasoning is bound to them. */
  prefix?: string;
  /** The provider refused the reasoning before this reply, so that is never sent again. */
  restartsReasoning?: true;
}

/** Why stepflow spoke to the agent. A `message` comes while it works, and a `follow-up` after it has ended. */
export type NoteReason =
  | "repair"
  | "continue"
  | "empty"
  | "output-limit"
  | "malformed"
  | "text-call"
  | "repetition"
  | "step-limit"
  | "retry"
  | "rewind"
  | "interrupted"
  | "refusal"
  | "message"
  | "follow-up"
  | "notification";

/** A `start` or a `launch` begins the task anew: of what came before it, only the cost still counts. */
export type TranscriptEntry =
  /** `cwd` is relative to the workspace's root. */
  | { kind: "start"; pass: number; role: string; system: string; prompt: string; basis?: Basis; cwd?: string }
  | { kind: "launch"; pass: number; command: string; basis?: Basis }
  | Reply
  /** What a tool was about to do, so that after a crash it can tell whether it did. */
  | { kind: "intent"; fingerprint: string }
  | ({ kind: "tool"; callId: string; name: string } & ToolResult)
  /** A coding CLI is about to be prompted, in this session of its own. */
  | { kind: "turn"; model: string; session: string }
  /** `order` is the id of the order or follow-up that brought it. */
  | { kind: "note"; reason: NoteReason; text: string; order?: string }
  /** The model is given this summary in place of the steps before it. */
  | { kind: "compaction"; summary: string; usage: Usage }
  /** The task was compared with the files as they were at the position `seen`. */
  | { kind: "checked"; pass: number; seen: number }
  /**
   * The agent goes back to before the line `to`, counted from 0, because `files` have changed. Of the lines between,
   * only the cost still counts. Its edits of the files in `remaining` could not be taken out, and it must read those in
   * `unread` before it replaces them.
   */
  | { kind: "rewind"; to: number; files: string[]; remaining: string[]; unread: string[] }
  /**
   * A cost that is no one reply's: that of a failed model call, of a coding CLI's turn, or of a run to the session that
   * started it. `error` marks a broken reply, of which an agent gets only a few in a row.
   */
  | { kind: "spending"; usage: Usage; error?: string }
  | { kind: "end"; pass: number; outcome: Outcome; followUp?: string };

/** An entry as it is in the file, with the time at which it was written. */
export type DatedEntry = TranscriptEntry & { at: number };

export function isFollowUp(entry: TranscriptEntry): boolean {
  return entry.kind === "note" && (entry.reason === "follow-up" || entry.reason === "notification");
}

/** The entries that stand: those that no rewind has dropped, and not the rewinds and checks themselves. */
export function stepsOf<T extends TranscriptEntry>(entries: readonly T[]): T[] {
  const lines: number[] = [];
  for (const [line, entry] of entries.entries()) {
    if (entry.kind === "rewind") while ((lines.at(-1) ?? -1) >= entry.to) lines.pop();
    else if (entry.kind !== "checked") lines.push(line);
  }
  return lines.flatMap((line) => entries[line] ?? []);
}

export function isOpening<T extends TranscriptEntry>(entry: T): entry is Extract<T, { kind: "start" | "launch" }> {
  return entry.kind === "start" || entry.kind === "launch";
}

/** The position in changes.jsonl up to which the task has taken the changes of the calls before it into account. */
export function seenBy(entries: readonly TranscriptEntry[]): number {
  const last = entries.findLast((entry) => isOpening(entry) || entry.kind === "checked" || entry.kind === "end");
  if (last?.kind === "checked") return last.seen;
  return (last?.kind === "end" ? last.outcome : last && isOpening(last) ? last : undefined)?.basis?.seen ?? 0;
}

export function usageOf(entries: readonly TranscriptEntry[]): Usage {
  return sumUsage(entries.flatMap((entry) => ("usage" in entry ? [entry.usage] : [])));
}

/** Without the thinking that some servers leave at the start of the text. */
export function textOf(reply: Reply): string {
  const text = reply.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const isCutInThinking = reply.finish === "length" && /^\s*<think>/.test(text) && !text.includes("</think>");
  return isCutInThinking ? "" : text.replace(/^\s*<think>.*?<\/think>\s*/s, "");
}

export function toolCallsOf(reply: Reply): ToolCall[] {
  return reply.parts.filter((part) => part.type === "tool-call");
}

/** The call that the output limit cut off, whose arguments cannot be trusted even if they parse. */
export function cutCallOf(reply: Reply): ToolCall | undefined {
  return reply.finish === "length" ? toolCallsOf(reply).at(-1) : undefined;
}
