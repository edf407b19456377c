import { createInterface, type Interface } from "node:readline";
import { decide } from "../client/steer.js";
import { UsageError } from "../protocol/errors.js";
import type { Decision, InboxItem } from "../protocol/runs/orders.js";
import { headline } from "../protocol/text.js";
import { say, showNotice } from "./terminal.js";

/** A line that arrives this soon after a prompt was typed before it, and is no answer to it. */
const TYPE_AHEAD_MS = 300;

/** What a typed line decides. A no may have a reason after it. */
export function readDecision({ id: item, kind }: InboxItem, line: string): Omit<Decision, "id" | "pass"> | undefined {
  const text = line.trim();
  if (kind === "question") return { kind: "answer", item, text };
  if (/^y(es)?$/i.test(text)) return { kind: "approve", item, text: "" };
  const denial = /^no?(?:[\s,.:]+(.*))?$/is.exec(text);
  return denial ? { kind: "deny", item, text: denial[1] ?? "" } : undefined;
}

/** Lets the person at the terminal settle what waits in the run's inbox, the oldest item first. */
export class InlineInbox {
  private readonly settled = new Set<string>();
  private reader: Interface | undefined;
  private lastShown: string | undefined;
  private prompted: { item: InboxItem; at: number } | undefined;

  /** To be told of the inbox whenever it may have changed. */
  update(items: Iterable<InboxItem>): void {
    if (!process.stdin.isTTY || !process.stderr.isTTY) return;
    const item = [...items].find(({ id }) => !this.settled.has(id));
    if (item?.id === this.prompted?.item.id) return;
    this.prompted = item && { item, at: performance.now() };
    // A resumed run opens again what it had open, which needs no second prompt.
    if (!item || item.id === this.lastShown) return;
    this.lastShown = item.id;
    this.reader ??= createInterface({ input: process.stdin, terminal: false }).on(
      "line",
      (line) => void this.take(line),
    );
    say(
      item.kind === "question"
        ? `Type your answer to ${item.id}: ${headline(item.text, 60)}`
        : `Approve ${item.id}? Type y or n: ${headline(item.text, 60)}`,
    );
  }

  close(): void {
    this.reader?.close();
  }

  private async take(line: string): Promise<void> {
    const { item, at = 0 } = this.prompted ?? {};
    if (!item || line.trim() === "" || performance.now() - at < TYPE_AHEAD_MS) return;
    const decision = readDecision(item, line);
    if (!decision) return say("Type y or n.");
    try {
      await decide(process.cwd(), decision, showNotice);
      this.settled.add(item.id);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      say(error.message);
    }
  }
}
