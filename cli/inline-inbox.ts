import { createInterface, type Interface } from "node:readline";
import { UsageError } from "../protocol/errors.js";
import type { InboxItem } from "../protocol/runs/control.js";
import { InboxPrompt, subjectOf } from "./inbox-prompt.js";
import { say, showNotice } from "./terminal.js";

/** Asks for decisions between plain lines of progress, if there is a terminal to answer at. */
export class InlineInbox {
  private readonly inboxPrompt = new InboxPrompt();
  private reader: Interface | undefined;
  private lastShown: string | undefined;

  /** Call this whenever the inbox may have changed. */
  update(items: Iterable<InboxItem>): void {
    if (!process.stdin.isTTY || !process.stderr.isTTY) return;
    this.inboxPrompt.update(items);
    const { item } = this.inboxPrompt;
    // A resumed run reopens its pending items, which must not be prompted for twice.
    if (!item || item.id === this.lastShown) return;
    this.lastShown = item.id;
    this.reader ??= createInterface({ input: process.stdin, terminal: false }).on(
      "line",
      (line) => void this.handleLine(line),
    );
    say(
      item.kind === "question"
        ? `Type your answer to ${item.id}: ${subjectOf(item, 60)}`
        : `Approve ${item.id} (${subjectOf(item, 60)})? Type y or n.`,
    );
  }

  close(): void {
    this.reader?.close();
  }

  private async handleLine(line: string): Promise<void> {
    if (!this.inboxPrompt.item || line.trim() === "") return;
    try {
      await this.inboxPrompt.submit(line, showNotice);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      say(error.message);
    }
  }
}
