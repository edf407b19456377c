import { plural } from "../text.js";

export interface Usage {
  /** Includes tokens read from or written to the provider's cache. */
  inputTokens: number;
  outputTokens: number;
  /** `null` once any call was to a model with no known price, which is not a price of zero. */
  costUsd: number | null;
  /** If `costUsd` is `null`, what the calls that have a price cost. */
  knownCostUsd?: number;
  /** Some of the counts are estimates, because a server reported none. */
  estimated?: true;
  /** How many of the input tokens the provider read from its prompt cache. */
  cachedTokens?: number;
  /** Set if reuse was on. */
  reuse?: ReuseTally;
}

interface ReuseTally {
  /** Replies that came from the store. */
  hits: number;
  /** Replies that were paid for. */
  misses: number;
  /** What the hits cost when they were paid for. */
  saved: Usage;
}

/** Two sums of the same costs, added up in different orders, differ by less than this. */
const ROUNDING_USD = 1e-9;

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, costUsd: 0 };

/** The cost of the calls whose price is known. */
export function knownCostOf({ costUsd, knownCostUsd }: Usage): number {
  return costUsd ?? knownCostUsd ?? 0;
}

export function addUsage(total: Usage, part: Usage): void {
  const known = knownCostOf(total) + knownCostOf(part);
  total.inputTokens += part.inputTokens;
  total.outputTokens += part.outputTokens;
  total.costUsd = total.costUsd === null || part.costUsd === null ? null : total.costUsd + part.costUsd;
  if (total.costUsd === null && known > 0) total.knownCostUsd = known;
  if (part.estimated) total.estimated = true;
  if (part.cachedTokens) total.cachedTokens = (total.cachedTokens ?? 0) + part.cachedTokens;
  if (!part.reuse) return;
  const { hits = 0, misses = 0, saved = NO_USAGE } = total.reuse ?? {};
  total.reuse = {
    hits: hits + part.reuse.hits,
    misses: misses + part.reuse.misses,
    saved: sumUsage([saved, part.reuse.saved]),
  };
}

/** The tokens and the cost alone, as a report has them. */
export function paidPart(usage: Usage): Usage {
  return usageSince(NO_USAGE, usage);
}

/** The usage of a model call that was paid for although reuse was on. */
export function asMiss(usage: Usage): Usage {
  return { ...usage, reuse: { hits: 0, misses: 1, saved: NO_USAGE } };
}

/** Whether every reply came from the store. */
export function isFullyReused({ reuse }: Usage): boolean {
  return reuse?.misses === 0;
}

export function sumUsage(parts: Iterable<Usage>): Usage {
  const total = { ...NO_USAGE };
  for (const part of parts) addUsage(total, part);
  return total;
}

export function usageSince(before: Usage, now: Usage): Usage {
  const isPriced = now.costUsd !== null && before.costUsd !== null;
  const known = knownCostOf(now) - knownCostOf(before);
  return {
    inputTokens: now.inputTokens - before.inputTokens,
    outputTokens: now.outputTokens - before.outputTokens,
    costUsd: isPriced ? known : null,
    ...(!isPriced && known > ROUNDING_USD && { knownCostUsd: known }),
    ...(now.estimated && { estimated: true }),
  };
}

/** The usage in `unit`. `null` if the unit is dollars and a price is unknown. */
export function amountOf(usage: Usage, unit: "tokens" | "usd"): number | null {
  return unit === "tokens" ? tokensOf(usage) : usage.costUsd;
}

export function tokensOf(usage: Usage): number {
  return usage.inputTokens + usage.outputTokens;
}

/** Empty if the price is unknown. */
export function formatCost({ costUsd }: Usage): string {
  return costUsd === null ? "" : `$${costUsd.toFixed(costUsd > 0 && costUsd < 0.1 ? 4 : 2)}`;
}

/** A cost of which some is unknown shows the known part, and never as $0. */
export function describeCost(usage: Usage, unknown = "price unknown"): string {
  const costUsd = knownCostOf(usage);
  return formatCost(usage) || (costUsd > 0 ? `${formatCost({ ...usage, costUsd })} + unknown` : unknown);
}

export function formatUsage(usage: Usage): string {
  return `${usage.estimated ? "about " : ""}${plural(tokensOf(usage), "token")}, ${describeCost(usage)}`;
}
