import { setTimeout as sleep } from "node:timers/promises";
import { Editor, isKeyRelease, matchesKey, ProcessTerminal, setCapabilities, TUI } from "@earendil-works/pi-tui";
import { readMessage } from "../../client/sessions/message.js";
import type { Session } from "../../client/sessions/session.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Notice, Notify } from "../../protocol/notices.js";
import type { InboxItem } from "../../protocol/runs/control.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { headline } from "../../protocol/text.js";
import { shortId } from "../../protocol/work/tasks.js";
import { formatUsage, sumUsage } from "../../protocol/work/usage.js";
import { InboxPrompt, readDecision } from "../inbox-prompt.js";
import { say, showNotice } from "../terminal.js";
import { inboxPromptLines } from "../views/inbox-prompt.js";
import { accent, bad, bold, caution, clip, dim, EDITOR, sanitize } from "../views/style.js";
import { FRAME_MS } from "../views/task-style.js";
import { type Block, noticeBlock } from "./blocks.js";
import { Completions } from "./completions.js";
import { Conversation, typedText } from "./conversation.js";
import { activityLines, flockLines } from "./header.js";
import {
  type ChatControls,
  cancel,
  leaveFocus,
  runSlashCommand,
  SLASH_COMMANDS,
  skillCommands,
} from "./slash-commands.js";

const POLL_MS = 40;

/** The chat screen. From the top: a conversation, the inbox prompt, the flock, the composer and a footer. */
class Chat implements ChatControls {
  readonly session: Session;
  private readonly tui = new TUI(new ProcessTerminal());
  private readonly editor = new Editor(this.tui, EDITOR, { paddingX: 1, autocompleteMaxVisible: 8 });
  private readonly model: string;
  private readonly main: Conversation;
  private focused: Conversation;
  private readonly inboxPrompt = new InboxPrompt();
  /** The inbox item on screen when the user began to type. Text begun before an item appeared does not answer it. */
  private itemBeingAnswered: InboxItem | undefined;
  private actions = Promise.resolve();
  private isLeaving = false;
  private hasInterrupted = false;

  constructor(session: Session) {
    this.session = session;
    this.model = `${session.setup.models.default}`;
    this.main = new Conversation(MAIN, session.feed.transcript(MAIN));
    this.focused = this.main;
    const { tui, editor } = this;
    for (const { message } of session.turns) editor.addToHistory(sanitize(typedText(message)));
    editor.setAutocompleteProvider(new Completions([...SLASH_COMMANDS, ...skillCommands(session)], process.cwd()));
    editor.onSubmit = (text) => this.submit(text);
    const view = (render: (width: number) => string[]): void => tui.addChild({ render, invalidate: () => undefined });
    view((width) => this.linesAbove(width));
    tui.addChild(editor);
    view((width) => [clip(this.footer(), width)]);
    tui.setFocus(editor);
    tui.addInputListener((key) => ({ consume: !isKeyRelease(key) && this.handleKey(key) }));
  }

  get focus(): string {
    return this.focused.task;
  }

  show(block: Block): void {
    this.focused.add(block);
    this.tui.requestRender();
  }

  notify({ kind, text }: Notice): void {
    this.show(noticeBlock([text], kind === "warning" ? caution : dim));
  }

  focusOn(task: string): void {
    this.focused = task === MAIN ? this.main : new Conversation(task, this.session.feed.transcript(task));
    this.focused.update([]);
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
        const hasChanged = [main.update(feed.read()), this.focused !== main && this.focused.update([])].includes(true);
        this.inboxPrompt.update([...feed.progress.inbox.values(), ...(feed.run?.progress.inbox.values() ?? [])]);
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

  private linesAbove(width: number): string[] {
    const { session, focus, inboxPrompt } = this;
    const { feed } = session;
    const now = Date.now();
    const title =
      focus === MAIN ? `${bold("stepflow")} ${dim(sanitize(process.cwd()))}` : bold(`Subagent ${shortId(focus)}`);
    const status = this.isLeaving
      ? []
      : [
          inboxPrompt.item
            ? inboxPromptLines(inboxPrompt, feed.task(inboxPrompt.item.task)?.label, width)
            : activityLines(feed, focus, now, width),
          flockLines(feed, now, Math.max(3, Math.floor(this.tui.terminal.rows / 3))),
        ];
    return [
      clip(title, width),
      ...this.focused.lines(width, focus === MAIN ? feed.waitingMessages : []),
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
      ...[sanitize(this.model), ...(spending.length > 0 ? [formatUsage(sumUsage(spending))] : []), "/help", id].map(
        dim,
      ),
    ].join(dim(" · "));
  }

  /** Returns true if the chat consumed the key, so that the composer does not get it. */
  private handleKey(key: string): boolean {
    const { editor, hasInterrupted } = this;
    const isEmpty = editor.getText() === "";
    if (isEmpty) this.itemBeingAnswered = this.inboxPrompt.item;
    this.hasInterrupted = matchesKey(key, "ctrl+c") && isEmpty;
    if (matchesKey(key, "ctrl+c")) {
      editor.setText("");
      if (isEmpty && hasInterrupted) this.quit();
    } else if (matchesKey(key, "ctrl+d") && isEmpty) {
      this.quit();
    } else if (matchesKey(key, "escape") && !editor.isShowingAutocomplete()) {
      const isAnswering =
        this.session.feed.state.activation !== undefined || this.session.feed.waitingMessages.length > 0;
      if (this.focus !== MAIN) leaveFocus(this);
      else if (isAnswering) this.runAction(() => cancel(this));
    } else {
      return false;
    }
    this.tui.requestRender();
    return true;
  }

  private submit(text: string): void {
    if (text === "") return;
    const { itemBeingAnswered, session, inboxPrompt } = this;
    const isAnswer = itemBeingAnswered !== undefined && readDecision(itemBeingAnswered, text) !== undefined;
    if (!isAnswer) this.editor.addToHistory(text);
    this.runAction(async () => {
      if (await runSlashCommand(this, text, isAnswer)) return;
      if (isAnswer && itemBeingAnswered.id !== inboxPrompt.item?.id)
        throw new UsageError("That one has been decided already.");
      if (isAnswer) return this.show(noticeBlock([await inboxPrompt.submit(text, (notice) => this.notify(notice))]));
      if (inboxPrompt.item)
        this.notify({ kind: "warning", text: "That went as a message, and is no answer to the request." });
      await (this.focus === MAIN ? session.say(readMessage(text)) : this.sendToSubagent(readMessage(text).text));
    });
  }

  /** A busy subagent's transcript shows a message only once the subagent has read it, so confirm the message here. */
  private async sendToSubagent(text: string): Promise<void> {
    const { session, focus } = this;
    const { state } = session.feed.task(focus) ?? {};
    await session.tell(focus, text);
    if (state === "working" || state === "submitted")
      this.notify({ kind: "info", text: `It reads this before its next step: ${headline(text, 200)}` });
  }

  /** Runs actions one at a time, in the order in which they were typed. A failure is shown, and the chat continues. */
  private runAction(action: () => Promise<void>): void {
    this.actions = this.actions
      .then(action)
      .catch((error: unknown) => this.show(noticeBlock([messageOf(error)], bad)))
      .then(() => this.tui.requestRender());
  }
}

export async function runChat(openSession: (onNotice: Notify) => Promise<Session>): Promise<void> {
  // Terminal hyperlinks are off, so that a link in a model's reply always shows its address.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false });
  const warnings: Notice[] = [];
  let notify: Notify = (notice) => (notice.kind === "warning" ? warnings.push(notice) : showNotice(notice));
  const session = await openSession((notice) => notify(notice));
  session.keepWorker();
  const chat = new Chat(session);
  notify = (notice) => chat.notify(notice);
  await chat.run(warnings);
  if (await session.leave()) return;
  if (!session.feed.hasSettled() && !session.feed.halt) say("The work goes on in the background.");
  say(`To come back: stepflow chat --session ${session.id}`);
}
