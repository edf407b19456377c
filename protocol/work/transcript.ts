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
  /** What the tool did. Unset if it did not run, or has nothing to do with files. */
  effect?: Effect;
  /** Shown to the model after the output: what hooks have said, and the instructions for a file. */
  addendum?: string;
  image?: Image;
  /** What the provider has charged for a search. */
  usage?: Usage;
  /** Set, to the reason, if a hook has stopped the agent. */
  halt?: string;
}

/** `id` names its file in the records. */
export interface Image {
  mediaType: string;
  id: string;
}

/** Paths of logs within the run's records, by the variable that the model is given in place of each. */
export type Logs = Record<string, string>;

/** Paths are relative to the workspace's root. */
export interface Effect {
  /** `other` is a command, the web, another program or a subagent, which cannot be repeated just to compare outputs. */
  kind: "read" | "write" | "other";
  /** The position in changes.jsonl when the tool call began. */
  seen: number;
  /** The file that the tool wrote or tried to write. `change` is the resulting change. */
  target?: string;
  change?: FileChange;
  /** The workspace of `change`, if that is not the agent's own workspace. */
  workspace?: string;
  /** The file whose present content the agent now knows. */
  knows?: { path: string; fingerprint: string | null };
  logs?: Logs;
}

/** `metadata` is the provider's own, such as a reasoning signature, and goes back to it unchanged. */
export type ReplyPart = ({ type: "text" | "reasoning"; text: string } | ToolCall) & {
  metadata?: Record<string, JsonObject>;
};

/** What one model call gives. */
interface FromModel {
  usage: Usage;
  /** With reuse on, the digest of its request, under which the store has it. */
  storeKey?: string;
  /** With reuse on, why it had to be paid for. Unset if that is because the step before it was. */
  notReused?: string;
}

export interface Reply extends FromModel {
  kind: "reply";
  model: string;
  parts: ReplyPart[];
  /** `length`: cut off at the output limit. `refused`: withheld by a coding CLI's provider. */
  finish: "stop" | "length" | "refused";
  /** Provider metadata for the entire message, like that of a {@link ReplyPart}. */
  metadata?: Record<string, JsonObject>;
  /** A digest of the system prompt and tools, if the reply's reasoning is valid only with those. */
  prefix?: string;
  /** The provider rejected the reasoning of earlier replies, so that reasoning is never sent again. */
  restartsReasoning?: true;
}

/** The model is given this summary in place of the steps before it. */
interface Compaction extends FromModel {
  kind: "compaction";
  /** Unset in older records. */
  model?: string;
  summary: string;
}

export type ModelStep = Reply | Compaction;

/** A model call waits for a batch. */
export interface QueuedCall {
  kind: "queued";
  /** Its id among the run's batches. */
  request: string;
  model: string;
  /** The optional parts that its request lacks, because the provider has rejected them. */
  omitted: string[];
  /** What the budget sets aside for it. */
  expected: Usage;
  /** It asks for a summary of the conversation, and not for the next reply. */
  isCompaction?: boolean;
  storeKey?: string;
}

type RemoteStepBody =
  /** A message that starts a task is about to be sent. `isWorkflow`: it is the args of another stepflow's workflow. */
  | { step: "message"; pass: number; endpoint: string; messageId: string; isWorkflow?: true }
  /** The agent follows this task, from this pass on. */
  | { step: "task"; pass: number; taskId: string; contextId: string }
  /** `refusal` says why an earlier answer was not accepted. */
  | { step: "question"; text: string; choices?: string[]; refusal?: string }
  /** An answer is about to be sent. `key` identifies the task's status that asks for it. */
  | { step: "answer"; messageId: string; text: string; key: string }
  | { step: "answered" }
  /** The message has no task that is working, and no result. `error` is set if that fails the agent. */
  | { step: "closed"; error?: string };

/** A step of a remote agent's work on one message. A `reply` ends that work, or else `closed` does. */
export type RemoteStep = { kind: "remote" } & RemoteStepBody;

/** Why stepflow added a note for the agent. A `message` comes while it works, and a `follow-up` after it has ended. */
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
  | "hook"
  | "message"
  | "follow-up"
  | "notification";

/**
 * A line of a transcript. A `start` or a `launch` restarts the task: earlier entries then count only toward its cost.
 */
export type TranscriptEntry =
  /** `cwd` is relative to the workspace's root. */
  | {
      kind: "start";
      pass: number;
      role: string;
      system: string;
      prompt: string;
      basis?: Basis;
      cwd?: string;
      logs?: Logs;
    }
  | { kind: "launch"; pass: number; command: string; basis?: Basis }
  | ModelStep
  | QueuedCall
  | RemoteStep
  /** The user has asked for a compaction, in the follow-up with the id `order`. */
  | { kind: "compact"; order: string }
  /** What a tool was about to do, so that after a crash the tool can tell whether it already did it. */
  | { kind: "intent"; fingerprint: string }
  | ({ kind: "tool"; callId: string; name: string } & ToolResult)
  /** A coding CLI is about to be prompted. `session` is the CLI's own session id. */
  | { kind: "turn"; model: string; session: string }
  /** `order` is the id of the control message or follow-up that caused the note. */
  | { kind: "note"; reason: NoteReason; text: string; order?: string }
  /** The task was compared with the files as they were at the position `seen`. */
  | { kind: "checked"; pass: number; seen: number }
  /**
   * The agent is rewound to before line `to`, counted from 0, because `files` have changed. The dropped lines count
   * only toward its cost. Its edits to the files in `remaining` could not be reverted, and it must read the files in
   * `unread` before it overwrites them.
   */
  | { kind: "rewind"; to: number; files: string[]; remaining: string[]; unread: string[] }
  /**
   * A cost that belongs to no single reply: a failed model call, a coding CLI's turn, or a run that a session started.
   * `error` marks a broken reply; an agent is allowed only a few of those in a row. `model` is set for a failed call,
   * except in older records.
   */
  | { kind: "spending"; usage: Usage; error?: string; model?: string }
  | { kind: "end"; pass: number; outcome: Outcome; followUp?: string };

/** An entry as it is in the file, with the time at which it was written. */
export type DatedEntry = TranscriptEntry & { at: number };

export function isModelStep(entry: TranscriptEntry): entry is ModelStep {
  return entry.kind === "reply" || entry.kind === "compaction";
}

/** The call that these steps end with, if its reply has yet to be recorded. A task that is skipped keeps it. */
export function queuedCallOf(steps: readonly TranscriptEntry[]): QueuedCall | undefined {
  const last = steps.findLast(({ kind }) => kind !== "end");
  return last?.kind === "queued" ? last : undefined;
}

export function isFollowUp(entry: TranscriptEntry): boolean {
  return entry.kind === "note" && (entry.reason === "follow-up" || entry.reason === "notification");
}

/** The entries still in effect: without those that a rewind dropped, and without `rewind` and `checked` entries. */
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
  return sumUsage(entries.flatMap((entry) => ("usage" in entry && entry.usage) || []));
}

/** The reply's text, without the `<think>` block that some servers leave at its start. */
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

/** The text of a tool's result, as the model is shown it. */
export function shownOutput({ output, addendum }: ToolResult): string {
  return addendum === undefined ? output : `${output}\n\n${addendum}`;
}
