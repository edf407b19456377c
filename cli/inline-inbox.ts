import { createInterface, type Interface } from "node:readline";
import { UsageError } from "../protocol/errors.js";
import type { InboxItem } from "../protocol/runs/orders.js";
import { Desk, subjectOf } from "./desk.js";
import { say, showNotice } from "./terminal.js";

/** Asks for decisions between plain lines of progress, if there is a terminal to answer at. */
export class InlineInbox {
  private readonly desk = new Desk();
  private reader: Interface | undefined;
  private lastShown: string | undefined;

  /** To be told of the inbox whenever it may have changed. */
  update(items: Iterable<InboxItem>): void {
    if (!process.stdin.isTTY || !process.stderr.isTTY) return;
    this.desk.update(items);
    const { item } = this.desk;
    // A resumed run opens again what it had open, which needs no second prompt.
    if (!item || item.id === this.lastShown) return;
    this.lastShown = item.id;
    this.reader ??= createInterface({ input: process.stdin, terminal: false }).on(
      "line",
      (line) => void this.take(line),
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

  private async take(line: string): Promise<void> {
    if (!this.desk.item || line.trim() === "") return;
    try {
      await this.desk.settle(line, showNotice);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      say(error.message);
    }
  }
}
