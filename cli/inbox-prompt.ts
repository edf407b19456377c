import { decide } from "../client/steer.js";
import { UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import type { Decision, InboxItem } from "../protocol/runs/control.js";
import { headline } from "../protocol/text.js";

/** A line entered this soon after an item appeared was typed before the user saw the item, and is rejected. */
export const TYPE_AHEAD_MS = 500;

const ALWAYS = /^a(lways)?$/i;

/** Whether the line is meant as a decision. "Always" is, even where it is not offered. */
export function isAnswerTo(item: InboxItem, line: string): boolean {
  return readDecision(item, line) !== undefined || ALWAYS.test(line.trim());
}

export function grantText({ rule, scope }: NonNullable<InboxItem["always"]>): string {
  return `exactly ${rule} for the rest of this ${scope}`;
}

/**
 * Parses a typed line as a decision. "n" or "no," may be followed by a reason; a sentence like "no idea" is no denial.
 */
export function readDecision(
  { id: item, kind, always }: InboxItem,
  line: string,
): Omit<Decision, "id" | "pass"> | undefined {
  const text = line.trim();
  if (kind === "question") return { kind: "answer", item, text };
  if (/^y(es)?$/i.test(text)) return { kind: "approve", item, text: "" };
  if (always && ALWAYS.test(text)) return { kind: "approve", item, text: "", rule: always.rule };
  const denial = /^(?:no?$|n\s+|no?\s*[,.:]\s*)(.*)$/is.exec(text);
  return denial ? { kind: "deny", item, text: denial[1] ?? "" } : undefined;
}

/** What the item is about, on one line. */
export function subjectOf({ text }: InboxItem, width: number): string {
  return headline(text.replace(/\nIt needs approval.*$/s, ""), width);
}

/** Presents inbox items to the user at the terminal, one at a time and oldest first. */
export class InboxPrompt {
  item: InboxItem | undefined;
  /** How many more items wait behind `item`. */
  more = 0;
  private shownAt = 0;
  private readonly decided = new Set<string>();

  /** Call this whenever the inbox may have changed. */
  update(items: Iterable<InboxItem>): void {
    const [first, ...rest] = [...items].filter(({ id }) => !this.decided.has(id));
    if (first?.id !== this.item?.id) this.shownAt = performance.now();
    this.item = first;
    this.more = rest.length;
  }

  /**
   * Decides the current item, and returns a confirmation. Rejects with a `UsageError` if the line is not a decision.
   */
  async submit(line: string, notify: Notify): Promise<string> {
    const { item } = this;
    if (!item) throw new UsageError("Nothing waits for you.");
    if (performance.now() - this.shownAt < TYPE_AHEAD_MS)
      throw new UsageError("That was typed before this one was shown, so it was not taken.");
    const decision = readDecision(item, line);
    if (!decision)
      throw new UsageError(`${ALWAYS.test(line.trim()) ? "This cannot be always allowed. " : ""}Type y or n.`);
    await decide(process.cwd(), decision, notify);
    this.decided.add(item.id);
    if (item.always && decision.rule !== undefined) return `Approved, and allowed ${grantText(item.always)}.`;
    const verdict = { approve: "Approved", deny: "Denied", answer: `Answered "${decision.text}"` }[decision.kind];
    return `${verdict}: ${subjectOf(item, 200)}`;
  }
}
