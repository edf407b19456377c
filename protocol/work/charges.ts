import type { DatedEntry } from "./transcript.js";
import { paidPart, tokensOf, type Usage } from "./usage.js";

/** Something that was paid for. `line` is its position in the transcript. */
export interface Charge {
  line: number;
  at: number;
  /** `null` if the transcript names no model. */
  model: string | null;
  usage: Usage;
}

function modelOf(entry: DatedEntry): string | undefined {
  return "model" in entry ? entry.model : undefined;
}

/**
 * What a task has paid, including steps that were later dropped. An entry that names no model, such as a search or a
 * coding CLI's cost, belongs to the model named before it. After an end the model may change, so there the next counts.
 */
export function chargesOf(entries: readonly DatedEntry[]): Charge[] {
  const charges: Charge[] = [];
  let current: string | undefined;
  for (const [line, entry] of entries.entries()) {
    current = entry.kind === "end" ? undefined : (modelOf(entry) ?? current);
    const usage = "usage" in entry ? entry.usage : undefined;
    if (!usage || (tokensOf(usage) === 0 && usage.costUsd === 0)) continue;
    const named = current === undefined && (entries.slice(line).find(modelOf) ?? entries.findLast(modelOf));
    charges.push({ line, at: entry.at, model: (named ? modelOf(named) : current) ?? null, usage: paidPart(usage) });
  }
  return charges;
}
