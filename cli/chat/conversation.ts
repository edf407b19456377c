import type { Happening } from "../../client/sessions/feed.js";
import type { TranscriptFeed } from "../../client/transcript-feed.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import type { Message, Notification } from "../../protocol/sessions/turns.js";
import { formatDuration, headline } from "../../protocol/text.js";
import { type DatedEntry, type ToolCall, textOf, toolCallsOf } from "../../protocol/work/transcript.js";
import { notificationLines, sessionWarning } from "../views/notices.js";
import { accent, bad, caution } from "../views/style.js";
import { type Block, markdownBlock, messageBlock, noticeBlock, toolBlock } from "./blocks.js";

/** Of a long conversation, only the end is drawn. */
const MAX_BLOCKS = 400;

export function spokenText({ text, channel }: Message): string {
  const call = channel?.steps[0]?.call;
  return call?.kind === "agent" ? `/agent ${call.role} ${text}` : text;
}

/** What one agent has said and done. The main agent's also shows what happens around it. */
export class Conversation {
  readonly task: string;
  private readonly transcript: TranscriptFeed;
  private blocks: Block[] = [];
  private readonly unanswered: { call: ToolCall; block: Block }[] = [];
  private draft: { text: string; block?: Block } = { text: "" };

  constructor(task: string, transcript: TranscriptFeed) {
    this.task = task;
    this.transcript = transcript;
  }

  add(block: Block): void {
    this.blocks.push(block);
  }

  /** Says whether anything has changed. */
  update(happenings: Happening[]): boolean {
    const steps = [
      ...happenings.map((happening) => ({ at: happening.event.at, take: () => this.takeHappening(happening) })),
      ...this.transcript.read().map((entry) => ({ at: entry.at, take: () => this.takeEntry(entry) })),
    ];
    for (const { take } of steps.sort((a, b) => a.at - b.at)) take();
    if (this.blocks.length > 2 * MAX_BLOCKS) this.blocks = this.blocks.slice(-MAX_BLOCKS);
    const text = this.transcript.draft();
    if (text === this.draft.text) return steps.length > 0;
    this.draft = { text, block: text.trim() === "" ? undefined : markdownBlock(text) };
    return true;
  }

  /** `waiting` has the messages that it has yet to take up. */
  lines(width: number, waiting: Message[]): string[] {
    const { block: draft } = this.draft;
    const blocks = [...this.blocks, ...(draft ? [draft] : []), ...waiting.map(spokenText).map(messageBlock)];
    return blocks.flatMap((block, index) => [
      ...(block.isTight && blocks[index - 1]?.isTight ? [] : [""]),
      ...block.lines(width),
    ]);
  }

  private takeEntry(entry: DatedEntry): void {
    const isChild = this.task !== MAIN;
    if (entry.kind === "reply") {
      if (textOf(entry).trim() !== "") this.add(markdownBlock(textOf(entry)));
      this.unanswered.splice(0, Infinity, ...toolCallsOf(entry).map((call) => ({ call, block: toolBlock(call) })));
      for (const { block } of this.unanswered) this.add(block);
    } else if (entry.kind === "tool") {
      const { call, block } = this.unanswered.shift() ?? {};
      if (call) block?.replaceWith(toolBlock(call, entry));
    } else if (entry.kind === "compaction") {
      this.add(noticeBlock(["The conversation so far was summed up, to make room in the model's context."]));
    } else if (entry.kind === "start" && isChild) {
      this.add(messageBlock(entry.prompt));
    } else if (entry.kind === "note" && (entry.reason === "message" || (isChild && entry.reason === "follow-up"))) {
      this.add(messageBlock(entry.text.replace(/^<stepflow-note>.*?<\/stepflow-note>\s*/s, "")));
    } else if (entry.kind === "end" && entry.outcome.kind === "failed") {
      for (const { call, block } of this.unanswered.splice(0))
        block.replaceWith(toolBlock(call, { output: "Stopped", isError: true }));
      if (isChild) this.add(noticeBlock([entry.outcome.error], bad));
    }
  }

  private takeHappening(happening: Happening): void {
    const { event, run, message, dropped, notification } = happening;
    const warning = event.type === "warning" ? event.text : sessionWarning(happening);
    if (message) this.add(messageBlock(spokenText(message)));
    if (dropped) this.add(noticeBlock([`Canceled before it was read: ${headline(spokenText(dropped), 200)}`], caution));
    if (notification) this.takeNotification(notification);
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

  /** The main agent is not woken for the user's own work, so its result is shown as it is. */
  private takeNotification(news: Notification): void {
    this.add(noticeBlock(notificationLines(news), accent));
    if (news.kind !== "ended" || news.wakes || news.mode !== "single") return;
    const end = news.steps[0]?.end;
    if (end?.state === "completed" && end.result) this.add(markdownBlock(end.result));
  }
}
