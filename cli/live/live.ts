import { setTimeout as sleep } from "node:timers/promises";
import { Input, parseKey } from "@earendil-works/pi-tui";
import { RunFeed } from "../../client/runs/feed.js";
import type { Run } from "../../client/runs/run.js";
import { steerTask } from "../../client/steer.js";
import { messageOf } from "../../protocol/errors.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import { headline } from "../../protocol/text.js";
import { InboxPrompt } from "../inbox-prompt.js";
import { say, showNotice } from "../terminal.js";
import { inboxLines } from "../views/inbox.js";
import { inboxPromptLines } from "../views/inbox-prompt.js";
import { messageLine } from "../views/progress-lines.js";
import { caution, dim, sanitize } from "../views/style.js";
import { FRAME_MS } from "../views/task-style.js";
import { Pager } from "./pager.js";
import { type Outline, rowsOf } from "./rows.js";
import { Screen } from "./screen.js";
import { TranscriptPane } from "./transcript-pane.js";
import { treeLines } from "./tree.js";

const QUESTIONS = { skip: "Give up", retry: "Try again" };

/** The interactive view of a run. From the top: the task tree or one transcript, the inbox prompt, and key hints. */
class LiveView {
  private readonly run: Run;
  private readonly since: number;
  private readonly feed: RunFeed;
  private readonly screen = new Screen((key) => this.handleKey(key));
  private readonly outline: Outline = { unfolded: new Set() };
  private readonly inboxPrompt = new InboxPrompt();
  private readonly answer = new Input();
  private inboxPager = new Pager("start");
  /** The inbox item that the user dismissed with Esc, so that keys act as commands again. */
  private dismissedItem: string | undefined;
  private pane: TranscriptPane | undefined;
  private unconfirmed: { kind: keyof typeof QUESTIONS; task: TaskProgress } | undefined;
  private actions = 0;
  private isDetached = false;

  constructor(run: Run, since: number) {
    this.run = run;
    this.since = since;
    this.feed = new RunFeed(process.cwd(), run.id, since);
    this.answer.onSubmit = (text) => {
      this.answer.setValue("");
      if (text.trim() !== "") this.runAction(async () => say(await this.inboxPrompt.submit(text, showNotice)));
    };
  }

  async watch(): Promise<boolean> {
    const { feed, screen } = this;
    screen.open();
    try {
      for (; !this.isDetached || this.actions > 0; await sleep(FRAME_MS)) {
        // Retrying an ended task pauses the run briefly, which must not close the view.
        const isSteering = this.actions > 0;
        await this.read();
        if (feed.isOver && !isSteering && this.actions === 0) return false;
        this.draw();
        if (!isSteering) await feed.revive();
      }
      return true;
    } finally {
      screen.close();
    }
  }

  private async read(): Promise<void> {
    const { feed, inboxPrompt } = this;
    for (const event of await feed.read()) {
      const message = event.at >= this.since && messageLine(event);
      if (message) say(message);
    }
    await this.pane?.read();
    const before = inboxPrompt.item?.id;
    inboxPrompt.update(feed.progress.inbox.values());
    if (inboxPrompt.item?.id === before) return;
    this.answer.setValue("");
    this.inboxPager = new Pager("start");
  }

  private get isAnswering(): boolean {
    return (
      this.inboxPrompt.item !== undefined && this.inboxPrompt.item.id !== this.dismissedItem && this.screen.hasKeys
    );
  }

  private get selected(): TaskProgress | undefined {
    return this.feed.progress.tasks.get(this.pane?.task ?? this.outline.cursor ?? "");
  }

  private draw(): void {
    const { screen, pane, selected } = this;
    const foot = [...this.inboxBox(), ...(screen.hasKeys ? [this.hint()] : [])];
    const frame = { width: screen.width, height: screen.height - foot.length - 1, now: Date.now() };
    const body = pane && selected ? pane.lines(selected, frame) : treeLines(this.feed, this.outline, frame);
    screen.draw([...body, ...(foot.length > 0 ? ["", ...foot] : [])]);
  }

  private inboxBox(): string[] {
    const { inboxPrompt, screen } = this;
    if (!inboxPrompt.item) return [];
    const label = this.feed.progress.tasks.get(inboxPrompt.item.task)?.label ?? "";
    if (!screen.hasKeys)
      return sanitize(inboxLines(inboxPrompt.item, label).join("\n"))
        .split("\n")
        .slice(-screen.height / 2);
    if (!this.isAnswering) return [caution(`${inboxPrompt.more + 1} waiting for you. Press a to answer.`)];
    const { shown, below } = this.inboxPager.view(
      inboxPromptLines(inboxPrompt, label, screen.width),
      screen.height - 6,
    );
    const more = below > 0 ? [caution(`│ … ${below} more lines: ↓ shows them`)] : [];
    return [...shown, ...more, ...this.answer.render(screen.width)];
  }

  private hint(): string {
    const { unconfirmed, pane, selected, outline } = this;
    if (unconfirmed)
      return caution(`${QUESTIONS[unconfirmed.kind]} "${sanitize(headline(unconfirmed.task.label, 40))}"? y or n`);
    if (this.isAnswering) return dim("enter sends · esc puts it aside · ctrl-c pauses");
    const opens = selected ? ["enter transcript"] : outline.cursor ? ["enter list its tasks"] : [];
    const moves = pane ? ["↑↓ scroll", "esc back"] : ["↑↓ select", ...opens];
    const steers = !selected ? [] : selected.endedAt === undefined ? ["s skip", "r retry"] : ["r retry"];
    return dim([...moves, ...steers, "p pause", "d detach"].join(" · "));
  }

  private handleKey(data: string): void {
    const key = parseKey(data) ?? "";
    const { unconfirmed } = this;
    const page = Math.max(1, this.screen.height - 4);
    const moves = new Map(Object.entries({ up: -1, down: 1, pageUp: -page, pageDown: page }));
    this.unconfirmed = undefined;
    if (key === "ctrl+c") process.kill(process.pid, "SIGINT");
    else if (key === "ctrl+z") this.screen.raiseSignal("SIGTSTP");
    else if (unconfirmed) this.confirm(key, unconfirmed);
    else if (moves.has(key)) this.move(moves.get(key) ?? 0);
    else if (!this.isAnswering) this.command(key);
    else if (key === "escape") this.dismissedItem = this.inboxPrompt.item?.id;
    else this.answer.handleInput(data);
    this.draw();
  }

  private command(key: string): void {
    const { selected: task } = this;
    if (key === "j" || key === "k") this.move(key === "j" ? 1 : -1);
    else if (key === "home" || key === "end") this.move(key === "end" ? Infinity : -Infinity);
    else if (key === "enter" || key === "right") this.enter();
    else if (key === "escape" || key === "left" || (key === "q" && this.pane)) this.back();
    else if (key === "a") this.dismissedItem = undefined;
    else if (key === "p") process.kill(process.pid, "SIGINT");
    else if (key === "d" || key === "q") this.isDetached = true;
    else if (task && key === "r") this.unconfirmed = { kind: "retry", task };
    else if (task && key === "s" && task.endedAt === undefined) this.unconfirmed = { kind: "skip", task };
  }

  private move(by: number): void {
    if (this.isAnswering) return this.inboxPager.scroll(by);
    if (this.pane) return this.pane.pager.scroll(by);
    const rows = rowsOf(this.feed.phases, this.outline);
    const at = rows.findIndex(({ key }) => key === this.outline.cursor);
    const to = at === -1 && Number.isFinite(by) ? rows.findIndex(({ task }) => task) : at + by;
    this.outline.cursor = rows[Math.min(Math.max(0, to), rows.length - 1)]?.key;
  }

  private enter(): void {
    if (this.outline.cursor === undefined) this.move(1);
    const { cursor, unfolded } = this.outline;
    if (this.pane || cursor === undefined) return;
    if (this.selected) {
      const pane = new TranscriptPane(cursor, this.feed.transcript(cursor));
      this.pane = pane;
      this.runAction(() => pane.read());
    } else if (!unfolded.delete(cursor)) {
      unfolded.add(cursor);
    }
  }

  private back(): void {
    if (!this.pane) Object.assign(this.outline, { cursor: undefined, unfolded: new Set() });
    this.pane = undefined;
  }

  private confirm(key: string, { kind, task }: NonNullable<LiveView["unconfirmed"]>): void {
    if (key !== "y") return;
    this.runAction(async () => {
      await steerTask(process.cwd(), { kind, run: this.run.id, task: task.id }, showNotice);
      say(`${kind === "skip" ? "Skipped" : "Trying again"}: ${task.label}`);
    });
  }

  /** Runs an action in the background. A failure is printed, and the view stays open. */
  private runAction(action: () => Promise<void>): void {
    this.actions++;
    void action()
      .catch((error: unknown) => say(messageOf(error)))
      .finally(() => this.actions--);
  }
}

/** Shows the run until it ends or pauses, or the user detaches. Returns true if the user detached. */
export function watchLive(run: Run, since: number): Promise<boolean> {
  return new LiveView(run, since).watch();
}
