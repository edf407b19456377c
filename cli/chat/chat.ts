import { setTimeout as sleep } from "node:timers/promises";
import { Editor, isKeyRelease, matchesKey, ProcessTerminal, setCapabilities, TUI } from "@earendil-works/pi-tui";
import { readMessage } from "../../client/sessions/message.js";
import type { Session } from "../../client/sessions/session.js";
import { decide } from "../../client/steer.js";
import { messageOf } from "../../protocol/errors.js";
import type { Notice, Notify } from "../../protocol/notices.js";
import type { InboxItem } from "../../protocol/runs/orders.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { headline } from "../../protocol/text.js";
import { shortId } from "../../protocol/work/tasks.js";
import { sumUsage } from "../../protocol/work/usage.js";
import { readDecision } from "../inline-inbox.js";
import { say, showNotice } from "../terminal.js";
import { formatUsage } from "../views/format.js";
import { type Block, noticeBlock } from "./blocks.js";
import { Completions } from "./completions.js";
import { Conversation, spokenText } from "./conversation.js";
import { activityLines, FRAME_MS, flockLines, inboxPrompt } from "./header.js";
import { type ChatControls, cancel, leaveFocus, runSlashCommand, SLASH_COMMANDS } from "./slash-commands.js";
import { accent, bad, bold, caution, clip, dim, EDITOR, safe } from "./style.js";

const POLL_MS = 40;

/** The screen, from the top: a conversation, what waits for the user, the flock, the composer and a footer. */
class Chat implements ChatControls {
  readonly session: Session;
  private readonly tui = new TUI(new ProcessTerminal());
  private readonly editor = new Editor(this.tui, EDITOR, { paddingX: 1, autocompleteMaxVisible: 8 });
  private readonly model: string;
  private readonly main: Conversation;
  private inView: Conversation;
  private readonly decided = new Set<string>();
  /** What the inbox showed when the user began to type. Text that was begun before an item came is no answer to it. */
  private answering: InboxItem | undefined;
  private actions = Promise.resolve();
  private isLeaving = false;
  private hasInterrupted = false;

  constructor(session: Session) {
    this.session = session;
    this.model = `${session.setup.models.default}`;
    this.main = new Conversation(MAIN, session.feed.transcript(MAIN));
    this.inView = this.main;
    const { tui, editor } = this;
    for (const { message } of session.turns) editor.addToHistory(safe(spokenText(message)));
    editor.setAutocompleteProvider(new Completions(SLASH_COMMANDS, process.cwd()));
    editor.onSubmit = (text) => this.submit(text);
    const view = (render: (width: number) => string[]): void => tui.addChild({ render, invalidate: () => undefined });
    view((width) => this.linesAbove(width));
    tui.addChild(editor);
    view((width) => [clip(this.footer(), width)]);
    tui.setFocus(editor);
    tui.addInputListener((key) => ({ consume: !isKeyRelease(key) && this.takeKey(key) }));
  }

  get focus(): string {
    return this.inView.task;
  }

  show(block: Block): void {
    this.inView.add(block);
    this.tui.requestRender();
  }

  notify({ kind, text }: Notice): void {
    this.show(noticeBlock([text], kind === "warning" ? caution : dim));
  }

  focusOn(task: string): void {
    this.inView = task === MAIN ? this.main : new Conversation(task, this.session.feed.transcript(task));
    this.inView.update([]);
    this.tui.requestRender(true);
  }

  quit(): void {
    this.isLeaving = true;
  }

  async run(notices: Notice[]): Promise<void> {
    const { session, tui, main } = this;
    const { feed } = session;
    main.update(feed.read());
    for (const notice of notices) this.notify(notice);
    tui.start();
    try {
      for (let frame = 0; !this.isLeaving; await sleep(POLL_MS)) {
        const hasChanged = [main.update(feed.read()), this.inView !== main && this.inView.update([])].includes(true);
        const now = feed.hasSettled() ? 0 : Math.floor(Date.now() / FRAME_MS);
        if (hasChanged || now !== frame) tui.requestRender();
        frame = now;
        await feed.revive();
      }
      await this.actions;
      main.update(feed.read());
      // Only the conversation stays in the terminal.
      tui.children.splice(1);
      tui.requestRender();
    } finally {
      await tui.terminal.drainInput(200);
      tui.stop();
    }
  }

  private get inbox(): { item: InboxItem; asker: string } | undefined {
    const { progress, run } = this.session.feed;
    const entries = [progress, ...(run ? [run.progress] : [])].flatMap(({ inbox, tasks }) =>
      [...inbox.values()].map((item) => ({ item, label: tasks.get(item.task)?.label ?? "" })),
    );
    const first = entries.find(({ item }) => !this.decided.has(item.id));
    if (!first) return undefined;
    const { item, label } = first;
    const asker =
      item.task === MAIN ? "The main agent" : item.kind === "question" ? "The script" : `"${headline(label, 40)}"`;
    return { item, asker };
  }

  private linesAbove(width: number): string[] {
    const { session, focus, inbox } = this;
    const { feed } = session;
    const now = Date.now();
    const title =
      focus === MAIN ? `${bold("stepflow")} ${dim(safe(process.cwd()))}` : bold(`Subagent ${shortId(focus)}`);
    const status = this.isLeaving
      ? []
      : [
          inbox ? inboxPrompt(inbox.item, inbox.asker, width) : activityLines(feed, focus, now, width),
          flockLines(feed, now, Math.max(3, Math.floor(this.tui.terminal.rows / 3))),
        ];
    return [
      clip(title, width),
      ...this.inView.lines(width, focus === MAIN ? feed.waitingMessages : []),
      "",
      ...status.flat().map((line) => clip(line, width)),
    ];
  }

  private footer(): string {
    if (this.hasInterrupted) return caution("Press Ctrl-C again to leave. The work goes on.");
    const { feed, id } = this.session;
    const spending = [...feed.progress.spending.values(), ...(feed.run?.progress.spending.values() ?? [])];
    return [
      ...(this.focus === MAIN ? [] : [accent(`talking to ${shortId(this.focus)}, /parent goes back`)]),
      ...(feed.isUltraloopOn ? [accent("ultraloop on")] : []),
      ...[safe(this.model), ...(spending.length > 0 ? [formatUsage(sumUsage(spending))] : []), "/help", id].map(dim),
    ].join(dim(" · "));
  }

  /** Says whether the key was the chat's, and not the composer's. */
  private takeKey(key: string): boolean {
    const { editor, hasInterrupted } = this;
    const isEmpty = editor.getText() === "";
    if (isEmpty) this.answering = this.inbox?.item;
    this.hasInterrupted = matchesKey(key, "ctrl+c") && isEmpty;
    if (matchesKey(key, "ctrl+c")) {
      editor.setText("");
      if (isEmpty && hasInterrupted) this.quit();
    } else if (matchesKey(key, "ctrl+d") && isEmpty) {
      this.quit();
    } else if (matchesKey(key, "escape") && !editor.isShowingAutocomplete()) {
      const isAnswering = this.session.feed.state.stint !== undefined || this.session.feed.waitingMessages.length > 0;
      if (this.focus !== MAIN) leaveFocus(this);
      else if (isAnswering) this.act(() => cancel(this));
    } else {
      return false;
    }
    this.tui.requestRender();
    return true;
  }

  private submit(text: string): void {
    if (text === "") return;
    const { answering, session } = this;
    const decision = answering && answering.id === this.inbox?.item.id ? readDecision(answering, text) : undefined;
    if (!decision) this.editor.addToHistory(text);
    this.act(async () => {
      if (await runSlashCommand(this, text)) return;
      if (decision) {
        const { text: subject } = await decide(process.cwd(), decision, (notice) => this.notify(notice));
        this.decided.add(decision.item);
        const verdict = { approve: "Approved", deny: "Denied", answer: `Answered "${decision.text}"` }[decision.kind];
        this.show(noticeBlock([`${verdict}: ${headline(subject.replace(/\nIt needs approval.*$/s, ""), 200)}`]));
      } else if (this.focus === MAIN) {
        await session.say(readMessage(text));
      } else {
        await session.tell(this.focus, readMessage(text).text);
      }
    });
  }

  /** One at a time, in the order in which they were typed. A failure is shown, and the chat goes on. */
  private act(action: () => Promise<void>): void {
    this.actions = this.actions
      .then(action)
      .catch((error: unknown) => this.show(noticeBlock([messageOf(error)], bad)))
      .then(() => this.tui.requestRender());
  }
}

export async function runChat(enter: (onNotice: Notify) => Promise<Session>): Promise<void> {
  // A model's link must show where it leads.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false });
  const warnings: Notice[] = [];
  let notify: Notify = (notice) => (notice.kind === "warning" ? warnings.push(notice) : showNotice(notice));
  const session = await enter((notice) => notify(notice));
  session.attend();
  const chat = new Chat(session);
  notify = (notice) => chat.notify(notice);
  await chat.run(warnings);
  if (await session.leave()) return;
  if (!session.feed.hasSettled() && !session.feed.halt) say("The work goes on in the background.");
  say(`To come back: stepflow chat --session ${session.id}`);
}
