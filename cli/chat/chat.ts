import { setTimeout as sleep } from "node:timers/promises";
import {
  Editor,
  isKeyRelease,
  matchesKey,
  ProcessTerminal,
  type SelectItem,
  setCapabilities,
  TUI,
} from "@earendil-works/pi-tui";
import type { Session } from "../../client/sessions/session.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Notice, Notify } from "../../protocol/notices.js";
import type { InboxItem } from "../../protocol/runs/control.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { withAttachment } from "../../protocol/sessions/markup.js";
import { headline } from "../../protocol/text.js";
import { shortId } from "../../protocol/work/tasks.js";
import { formatUsage, sumUsage } from "../../protocol/work/usage.js";
import { InboxPrompt, isAnswerTo } from "../inbox-prompt.js";
import { say, showNotice } from "../terminal.js";
import { inboxPromptLines } from "../views/inbox-prompt.js";
import { accent, bad, bold, caution, clip, dim, EDITOR, sanitize } from "../views/style.js";
import { FRAME_MS } from "../views/task-style.js";
import { type Block, mentionsBlock, noticeBlock } from "./blocks.js";
import { Completions } from "./completions.js";
import type { ChatControls } from "./controls.js";
import { Conversation } from "./conversation.js";
import { activityLines, flockLines } from "./header.js";
import { Picker } from "./picker.js";
import { cancel, leaveFocus, recalledText, runSlashCommand, SLASH_COMMANDS, skillCommands } from "./slash-commands.js";
import { RunningCommand } from "./user-command.js";

const POLL_MS = 40;
/** A wait that lasts longer than this is explained. */
const LONG_WAIT_MS = 1000;

/** The chat screen. From the top: a conversation, the inbox prompt, the flock, the composer and a footer. */
class Chat implements ChatControls {
  session: Session;
  private readonly tui = new TUI(new ProcessTerminal());
  private readonly editor = new Editor(this.tui, EDITOR, { paddingX: 1, autocompleteMaxVisible: 8 });
  private main: Conversation;
  private focused: Conversation;
  /** Shown in place of the composer. */
  private picker: Picker | undefined;
  private command: RunningCommand | undefined;
  /** The session's model. It is read again after each action, and not for each frame. */
  private model = "";
  private readonly inboxPrompt = new InboxPrompt();
  /** The inbox item on screen when the user began to type. Text begun before an item appeared does not answer it. */
  private itemBeingAnswered: InboxItem | undefined;
  private actions = Promise.resolve();
  private isLeaving = false;
  private hasInterrupted = false;

  constructor(session: Session) {
    this.session = session;
    this.main = new Conversation(MAIN, session.feed.transcript(MAIN));
    this.focused = this.main;
    const { tui, editor } = this;
    editor.onSubmit = (text) => this.submit(text);
    const view = (render: (width: number) => string[]): void => tui.addChild({ render, invalidate: () => undefined });
    view((width) => this.linesAbove(width));
    view((width) => (this.picker ?? editor).render(width));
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
    this.focused.update();
    this.tui.requestRender(true);
  }

  async say(text: string): Promise<void> {
    await this.waitForCommand();
    await this.session.say(await this.session.mentions().attach(text));
  }

  pick(title: string, items: SelectItem[], filter: string): Promise<string | undefined> {
    const { tui, editor } = this;
    if (this.isLeaving) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.picker = new Picker(title, items, filter, (value) => {
        this.picker = undefined;
        tui.setFocus(editor);
        resolve(value);
      });
      tui.setFocus(this.picker);
      tui.requestRender();
    });
  }

  async switchTo(session: Session): Promise<void> {
    await this.waitForCommand();
    const left = this.session;
    this.session = session;
    this.main = new Conversation(MAIN, session.feed.transcript(MAIN));
    this.openSession();
    this.focusOn(MAIN);
    if (await left.leave()) return;
    const state = left.feed.hasSettled() || left.feed.halt ? "is kept" : "goes on in the background";
    this.notify({ kind: "info", text: `The session ${left.id} ${state}. /sessions goes back to it.` });
  }

  quit(): void {
    this.isLeaving = true;
    this.command?.cancel();
  }

  async run(notices: Notice[]): Promise<void> {
    const { tui } = this;
    this.openSession();
    for (const notice of notices) this.notify(notice);
    tui.start();
    try {
      for (let frame = 0; !this.isLeaving; await sleep(POLL_MS)) {
        const { feed } = this.session;
        const hasChanged = this.readSession();
        this.inboxPrompt.update([...feed.progress.inbox.values(), ...(feed.run?.progress.inbox.values() ?? [])]);
        const now = feed.hasSettled() && !this.command ? 0 : Math.floor(Date.now() / FRAME_MS);
        if (hasChanged || now !== frame) tui.requestRender();
        frame = now;
        await feed.revive();
      }
      await this.actions;
      await this.waitForCommand();
      this.readSession();
      // Only the conversation stays in the terminal.
      tui.children.splice(1);
      tui.requestRender();
    } finally {
      await tui.terminal.drainInput(200);
      tui.stop();
    }
  }

  private openSession(): void {
    const { session, editor } = this;
    session.keepWorker();
    this.model = `${session.setup.models.default}`;
    for (const { message } of session.turns) editor.addToHistory(sanitize(recalledText(message)));
    editor.setAutocompleteProvider(new Completions([...SLASH_COMMANDS, ...skillCommands(session)], session.mentions()));
    this.readSession();
  }

  /** Returns whether anything has changed. */
  private readSession(): boolean {
    const { session, main, focused } = this;
    const hasChanged = main.update(session.feed.read(), session.feed.readActions());
    return (focused !== main && focused.update()) || hasChanged;
  }

  private linesAbove(width: number): string[] {
    const { session, focus, inboxPrompt } = this;
    const { feed } = session;
    const now = Date.now();
    const title =
      focus === MAIN ? `${bold("stepflow")} ${dim(sanitize(process.cwd()))}` : bold(`Subagent ${shortId(focus)}`);
    const maxRows = Math.max(3, Math.floor(this.tui.terminal.rows / 3));
    const status = this.isLeaving
      ? []
      : [
          this.command?.lines(width, now, maxRows) ?? [],
          inboxPrompt.item
            ? inboxPromptLines(inboxPrompt, feed.task(inboxPrompt.item.task)?.label, width)
            : activityLines(feed, focus, now, width),
          flockLines(feed, now, maxRows),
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
    if (this.picker) return false;
    const isEmpty = editor.getText() === "";
    if (isEmpty) this.itemBeingAnswered = this.inboxPrompt.item;
    this.hasInterrupted = matchesKey(key, "ctrl+c") && isEmpty;
    if (matchesKey(key, "ctrl+c")) {
      editor.setText("");
      if (isEmpty) this.command?.cancel();
      if (isEmpty && hasInterrupted) this.quit();
    } else if (matchesKey(key, "ctrl+d") && isEmpty) {
      this.quit();
    } else if (matchesKey(key, "escape") && !editor.isShowingAutocomplete()) {
      const isAnswering =
        this.session.feed.state.activation !== undefined || this.session.feed.waitingMessages.length > 0;
      if (this.command?.isRunning) this.command.cancel();
      else if (this.focus !== MAIN) leaveFocus(this);
      else if (isAnswering) this.runAction(() => cancel(this));
    } else {
      return false;
    }
    this.tui.requestRender();
    return true;
  }

  private submit(text: string): void {
    if (text === "") return;
    const { itemBeingAnswered, inboxPrompt } = this;
    const isAnswer = itemBeingAnswered !== undefined && isAnswerTo(itemBeingAnswered, text);
    if (!isAnswer) this.editor.addToHistory(text);
    this.runAction(async () => {
      if (text.startsWith("!") && !isAnswer) return this.startCommand(text.slice(1).trim());
      if (await runSlashCommand(this, text, isAnswer)) return;
      if (isAnswer && itemBeingAnswered.id !== inboxPrompt.item?.id)
        throw new UsageError("That one has been decided already.");
      if (isAnswer) return this.show(noticeBlock([await inboxPrompt.submit(text, (notice) => this.notify(notice))]));
      if (inboxPrompt.item)
        this.notify({ kind: "warning", text: "That went as a message, and is no answer to the request." });
      await (this.focus === MAIN ? this.say(text) : this.sendToSubagent(text));
    });
  }

  /** The command runs beside later actions, so that the user can still decide an approval or leave. */
  private async startCommand(text: string): Promise<void> {
    await this.waitForCommand();
    if (this.isLeaving) return;
    if (this.focus !== MAIN)
      throw new UsageError("A command's output goes to the main agent. Go back with /parent first.");
    this.command = new RunningCommand(this.session, text, (error) => {
      this.command = undefined;
      this.readSession();
      if (error !== undefined) this.show(noticeBlock([messageOf(error)], bad));
      this.tui.requestRender();
    });
  }

  /** A message waits for the user's command, so that the agent gets the output with it. */
  private async waitForCommand(): Promise<void> {
    const text = "That waits until your command has ended. Esc cancels the command.";
    const timer = setTimeout(() => this.command?.isRunning && this.notify({ kind: "info", text }), LONG_WAIT_MS);
    await this.command?.ended;
    clearTimeout(timer);
  }

  /** A busy subagent's transcript shows a message only once the subagent has read it, so confirm the message here. */
  private async sendToSubagent(text: string): Promise<void> {
    const { session, focus } = this;
    const { state } = session.feed.task(focus) ?? {};
    const message = await session.mentions().attach(text);
    await session.tell(focus, withAttachment(message));
    if (message.mentions) this.show(mentionsBlock(message.mentions));
    if (state === "working" || state === "submitted")
      this.notify({ kind: "info", text: `It reads this before its next step: ${headline(text, 200)}` });
  }

  /** Runs actions one at a time, in the order in which they were typed. A failure is shown, and the chat continues. */
  private runAction(action: () => Promise<void>): void {
    this.actions = this.actions
      .then(async () => {
        await action();
        this.model = `${this.session.setup.models.default}`;
      })
      .catch((error: unknown) => this.show(noticeBlock([messageOf(error)], bad)))
      .then(() => this.tui.requestRender());
  }
}

export async function runChat(openSession: (onNotice: Notify) => Promise<Session>): Promise<void> {
  // Terminal hyperlinks are off, so that a link in a model's reply always shows its address.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false });
  const warnings: Notice[] = [];
  let notify: Notify = (notice) => (notice.kind === "warning" ? warnings.push(notice) : showNotice(notice));
  const chat = new Chat(await openSession((notice) => notify(notice)));
  notify = (notice) => chat.notify(notice);
  await chat.run(warnings);
  const { session } = chat;
  if (await session.leave()) return;
  if (!session.feed.hasSettled() && !session.feed.halt) say("The work goes on in the background.");
  say(`To come back: stepflow chat --session ${session.id}`);
}
