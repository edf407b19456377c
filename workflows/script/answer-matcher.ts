import { type AnswerPlace, type Answers, nameOfAnswer, sequenceOf } from "../../protocol/rehearsal/answers.js";
import type { RunEventBody } from "../../protocol/runs/events.js";
import { someOf } from "../../protocol/text.js";
import type { Call, CallOptions } from "../../protocol/work/calls.js";
import { fullLabelOf, shownLabel } from "../task-events.js";

const MAX_LABELS_SHOWN = 12;

/**
 * How the label of a call that is not a task begins. A key must begin so too, or a pattern that is meant for agents,
 * such as `*.js`, would also answer a merge.
 */
function prefixOf(call: Call): string {
  if (call.kind === "worktree") return `${call.action} worktree`;
  const prefixes: Partial<Record<Call["kind"], string>> = {
    script: "workflow",
    listing: "listFiles",
    place: "finding",
    pin: "pinCheck",
    "test-command": "testCommand",
  };
  return prefixes[call.kind] ?? "";
}

/** Whether the label fits a pattern in which `*` stands for any text. Unlike a regular expression, it never backtracks. */
export function fitsPattern(pattern: string, label: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return pattern === label;
  if (!label.startsWith(first)) return false;
  let at = first.length;
  for (const part of middle) {
    const found = label.indexOf(part, at);
    if (found === -1) return false;
    at = found + part.length;
  }
  return label.slice(at).endsWith(last);
}

interface Entry {
  key: string;
  items: unknown[];
  calls: number;
  /** How many of the items have been reached. */
  used: number;
}

/** Finds each call's answer by its label, and keeps track of the answers that no call has taken. */
export class AnswerMatcher {
  private readonly entries: Map<string, Entry>;
  private readonly patterns: Entry[];
  private readonly earlier: Record<string, AnswerPlace>;
  private readonly unansweredLabels = new Set<string>();

  /** `earlier` has, by call id, the places that calls were given before. They keep those in whatever order they come. */
  constructor(answers: Answers, earlier: Record<string, AnswerPlace>) {
    const entries = Object.entries(answers).map(([key, entry]) => ({
      key,
      items: sequenceOf(key, entry),
      calls: 0,
      used: 0,
    }));
    this.entries = new Map(entries.map((entry) => [entry.key, entry]));
    this.patterns = entries.filter(({ key }) => key.includes("*"));
    this.earlier = earlier;
  }

  /** Takes the call's answer. Every call must come here, also one that the journal answers, so that sequences advance. */
  take(id: string, call: Call, options: CallOptions): (AnswerPlace & { given: unknown }) | undefined {
    const entry = this.find(call, options);
    if (!entry) return undefined;
    const { key, items } = entry;
    const before = this.earlier[id];
    const position = before?.key === key ? before.position : entry.calls;
    entry.calls++;
    entry.used = Math.max(entry.used, position + 1);
    return { key, position, given: items[Math.min(position, items.length - 1)] };
  }

  /** A warning for each entry that was not used, or not to its end. */
  unused(): Extract<RunEventBody, { type: "warning" }>[] {
    const labels = [...this.unansweredLabels];
    const hint = labels.length > 0 ? ` These calls had no answer: ${someOf(labels, MAX_LABELS_SHOWN)}.` : "";
    return [...this.entries.values()].flatMap(({ key, items, used }) => {
      if (used >= items.length) return [];
      const problem =
        used === 0 ? `was never used.${hint}` : `has ${items.length} items, and only ${used} came to be used.`;
      return [{ type: "warning", text: `${nameOfAnswer(key)} ${problem}`, unusedAnswer: key }];
    });
  }

  /** The entry with exactly the call's label, or else the first pattern that fits. A long label counts cut and whole. */
  private find(call: Call, options: CallOptions): Entry | undefined {
    const full = fullLabelOf(call, options);
    if (full === undefined || call.kind === "evidence") return undefined;
    const shown = shownLabel(full);
    const prefix = prefixOf(call);
    const fits = ({ key }: Entry): boolean =>
      key.startsWith(prefix) && (fitsPattern(key, full) || fitsPattern(key, shown));
    const entry = this.entries.get(full) ?? this.entries.get(shown) ?? this.patterns.find(fits);
    if (!entry && prefix === "") this.unansweredLabels.add(`"${shown}"`);
    return entry;
  }
}
