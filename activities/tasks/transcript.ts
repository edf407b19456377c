import type { KeyMask } from "../../project/key-mask.js";
import { LineWriter } from "../../project/system/json-lines.js";
import { retryForever } from "../../project/system/wait.js";
import { isDiskFull } from "../../protocol/errors.js";
import {
  cutCallOf,
  type DatedEntry,
  isFollowUp,
  isModelStep,
  isOpening,
  type QueuedCall,
  queuedCallOf,
  stepsOf,
  type ToolCall,
  type ToolResult,
  type TranscriptEntry,
  toolCallsOf,
} from "../../protocol/work/transcript.js";
import type { TaskControl } from "./task-control.js";

export interface PendingCall {
  call: ToolCall;
  /** Identifies the call within the agent's transcript, and is stable across crashes. */
  position: string;
  /** Whether the model's output limit cut the call off. */
  isTruncated: boolean;
}

/** One task's steps. The transcript is the task's only state, and determines what the task does next. */
export class Transcript {
  /** Every entry, including rewound ones. Costs and positions are computed from this list. */
  readonly entries: TranscriptEntry[];
  /** The entries that no rewind has dropped. */
  steps: TranscriptEntry[];
  private readonly writer: LineWriter<DatedEntry>;
  private readonly control: TaskControl;
  private readonly keyMask: KeyMask;

  constructor(path: string, control: TaskControl, keyMask: KeyMask) {
    const { writer, entries } = LineWriter.open<DatedEntry>(path);
    this.writer = writer;
    this.entries = entries;
    this.steps = stepsOf(entries);
    this.control = control;
    this.keyMask = keyMask;
  }

  /** Resolves once the entry is on disk. A `start` entry is safe to lose, so it is synced with the first reply. */
  async add(given: TranscriptEntry): Promise<void> {
    const entry = this.keyMask.json(given);
    await retryForever(
      () => this.writer.append([{ ...entry, at: Date.now() }], { canBeLost: entry.kind === "start" }),
      (error) => {
        // The entry may be a reply that was paid for, so on a full disk the write is retried until there is room.
        if (!isDiskFull(error) || this.control.signal.aborted) throw error;
        this.control.progress();
      },
    );
    this.entries.push(entry);
    if (entry.kind === "rewind") this.steps = stepsOf(this.entries);
    else if (entry.kind !== "checked") this.steps.push(entry);
  }

  addResult({ id: callId, name }: ToolCall, result: ToolResult): Promise<void> {
    return this.add({ kind: "tool", callId, name, ...result });
  }

  get last(): TranscriptEntry | undefined {
    return this.steps.at(-1);
  }

  /** Whether the control message or follow-up with this id is already in the transcript. */
  hasNote(id: string): boolean {
    return this.steps.some((entry) => "order" in entry && entry.order === id);
  }

  /** The index of the entry at which the task last started from scratch, or -1. */
  get openedAt(): number {
    return this.entries.findLastIndex(isOpening);
  }

  /** Whether the task has begun, in the pass `notBefore` or a later one. */
  hasBegun(notBefore = 0): boolean {
    return (this.entries.findLast(isOpening)?.pass ?? -1) >= notBefore;
  }

  /** The entries since the task last started from scratch. */
  get conversation(): TranscriptEntry[] {
    return this.steps.slice(Math.max(0, this.steps.findLastIndex(isOpening)));
  }

  /** The entries since the last start, end or follow-up. Steps and attempts at an answer are counted over these. */
  get sinceLastPrompt(): TranscriptEntry[] {
    const at = this.steps.findLastIndex(
      (entry) => ["end", "start", "compact"].includes(entry.kind) || isFollowUp(entry),
    );
    return this.steps.slice(at + 1);
  }

  /** Those of {@link sinceLastPrompt} that follow the latest reply or summary. */
  get sinceLastStep(): TranscriptEntry[] {
    const { sinceLastPrompt } = this;
    return sinceLastPrompt.slice(sinceLastPrompt.findLastIndex(isModelStep) + 1);
  }

  get queuedCall(): QueuedCall | undefined {
    return queuedCallOf(this.steps);
  }

  /** The latest reply's tool calls that have no result. Results are matched by order, as some servers reuse ids. */
  pendingToolCalls(): PendingCall[] {
    const at = this.steps.findLastIndex((entry) => entry.kind === "reply" || isOpening(entry));
    const reply = this.steps[at];
    if (reply?.kind !== "reply") return [];
    const line = this.entries.lastIndexOf(reply);
    const cut = cutCallOf(reply);
    const answered = this.steps.slice(at).filter(({ kind }) => kind === "tool").length;
    return toolCallsOf(reply)
      .map((call, index) => ({ call, position: `${line}-${index}`, isTruncated: call === cut }))
      .slice(answered);
  }

  /** What the task is doing just now, in a few words. */
  get doing(): string {
    if (this.last?.kind === "remote") return "waiting for the remote agent";
    const tool = this.nextToolCall()?.call.name;
    return tool ? `running ${tool}` : this.last?.kind === "launch" ? "running its command" : "waiting for the model";
  }

  nextToolCall(): PendingCall | undefined {
    return this.pendingToolCalls()[0];
  }

  close(): Promise<void> {
    return this.writer.close();
  }
}
