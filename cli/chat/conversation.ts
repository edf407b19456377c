import type { SessionUpdate } from "../../client/sessions/feed.js";
import type { TranscriptFeed } from "../../client/transcript-feed.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import type { Message, Notification, UserAction } from "../../protocol/sessions/turns.js";
import { formatDuration, headline } from "../../protocol/text.js";
import type { FileChange } from "../../protocol/work/changes.js";
import { type DatedEntry, type ToolCall, textOf, toolCallsOf } from "../../protocol/work/transcript.js";
import { notificationLines, sessionWarning } from "../views/notices.js";
import { accent, bad, caution } from "../views/style.js";
import {
  actionBlock,
  type Block,
  markdownBlock,
  messageBlock,
  noticeBlock,
  toolBlock,
  typedText,
  userMessageBlock,
} from "./blocks.js";
import { editLines } from "./diff-blocks.js";

/** Only the last blocks of a long conversation are drawn. */
const MAX_BLOCKS = 400;

/** The chat's view of one agent's transcript. The main agent's view also shows the session's events. */
export class Conversation {
  readonly task: string;
  private readonly transcript: TranscriptFeed;
  private blocks: Block[] = [];
  private readonly unanswered: { call: ToolCall; block: Block }[] = [];
  /** The user has asked for a compaction, whose result is not shown yet. */
  private isCompacting = false;
  private draft: { text: string; block?: Block } = { text: "" };

  constructor(task: string, transcript: TranscriptFeed) {
    this.task = task;
    this.transcript = transcript;
  }

  add(block: Block): void {
    this.blocks.push(block);
  }

  /** Returns whether anything has changed. */
  update(updates: SessionUpdate[] = [], actions: { at: number; action: UserAction }[] = []): boolean {
    const steps = [
      ...updates.map((update) => ({ at: update.event.at, add: () => this.addEvent(update) })),
      ...actions.map(({ at, action }) => ({ at, add: () => this.add(actionBlock(action)) })),
      ...this.transcript.read().map((entry) => ({ at: entry.at, add: () => this.addEntry(entry) })),
    ];
    for (const { add } of steps.sort((a, b) => a.at - b.at)) add();
    if (this.blocks.length > 2 * MAX_BLOCKS) this.blocks = this.blocks.slice(-MAX_BLOCKS);
    const text = this.transcript.draft();
    if (text === this.draft.text) return steps.length > 0;
    this.draft = { text, block: text.trim() === "" ? undefined : markdownBlock(text) };
    return true;
  }

  /** `waiting` holds the user's messages that the agent has not started on yet. */
  lines(width: number, waiting: Message[]): string[] {
    const { block: draft } = this.draft;
    const blocks = [...this.blocks, ...(draft ? [draft] : []), ...waiting.map(userMessageBlock)];
    return blocks.flatMap((block, index) => [
      ...(block.isTight && blocks[index - 1]?.isTight ? [] : [""]),
      ...block.lines(width),
    ]);
  }

  private addEntry(entry: DatedEntry): void {
    const isChild = this.task !== MAIN;
    if (entry.kind === "reply") {
      if (textOf(entry).trim() !== "") this.add(markdownBlock(textOf(entry)));
      this.unanswered.splice(0, Infinity, ...toolCallsOf(entry).map((call) => ({ call, block: toolBlock(call) })));
      for (const { block } of this.unanswered) this.add(block);
    } else if (entry.kind === "tool") {
      const { call, block } = this.unanswered.shift() ?? {};
      if (call) block?.replaceWith(toolBlock(call, entry, () => this.diffOf(entry.effect?.change)));
    } else if (entry.kind === "compact") {
      this.isCompacting = true;
    } else if (entry.kind === "compaction") {
      this.add(noticeBlock(["The conversation so far was summed up, to make room in the model's context."]));
      this.isCompacting = false;
    } else if (entry.kind === "end" && entry.outcome.kind === "completed" && this.isCompacting) {
      this.add(noticeBlock([JSON.parse(entry.outcome.json) as string]));
      this.isCompacting = false;
    } else if (entry.kind === "start" && isChild) {
      this.add(messageBlock(entry.prompt));
    } else if (entry.kind === "note" && (entry.reason === "message" || (isChild && entry.reason === "follow-up"))) {
      this.add(messageBlock(entry.text.replace(/^<stepflow-note>.*?<\/stepflow-note>\s*/s, "")));
    } else if (entry.kind === "end" && entry.outcome.kind === "failed") {
      this.isCompacting = false;
      for (const { call, block } of this.unanswered.splice(0))
        block.replaceWith(toolBlock(call, { output: "Stopped", isError: true }));
      if (isChild) this.add(noticeBlock([entry.outcome.error], bad));
    }
  }

  private diffOf(change: FileChange | undefined): string[] {
    const texts = change && this.transcript.textsOf(change);
    return texts ? editLines(texts) : [];
  }

  private addEvent(update: SessionUpdate): void {
    const { event, run, message, dropped, notification } = update;
    const warning = event.type === "warning" ? event.text : sessionWarning(update);
    if (message) this.add(userMessageBlock(message));
    if (dropped) this.add(noticeBlock([`Canceled before it was read: ${headline(typedText(dropped), 200)}`], caution));
    if (notification && notification.kind !== "action") this.addNotification(notification);
    if (warning) this.add(noticeBlock([warning], caution));
    if (event.type === "log") this.add(noticeBlock([headline(event.text, 500)]));
    if (event.type === "run.ended") this.add(noticeBlock([`Run ${run}: ${event.status}.`]));
    if (event.type === "run.held") {
      const wait = formatDuration(event.until - event.at);
      this.add(noticeBlock([`Holding back for ${wait}: ${headline(event.reason, 200)}`], caution));
    }
    if (event.type === "task.ended" && event.task === MAIN && (event.error || event.state === "canceled"))
      this.add(noticeBlock([event.error ?? "The turn was canceled."], event.error ? bad : caution));
  }

  /** Work that the user started does not wake the main agent, so its result is shown directly. */
  private addNotification(notification: Notification): void {
    this.add(noticeBlock(notificationLines(notification), accent));
    if (notification.kind !== "ended" || notification.wakes || notification.mode !== "single") return;
    const end = notification.steps[0]?.end;
    if (end?.state === "completed" && end.result) this.add(markdownBlock(end.result));
  }
}
