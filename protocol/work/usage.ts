import { plural } from "../text.js";

export interface Usage {
  /** Includes tokens read from or written to the provider's cache. */
  inputTokens: number;
  outputTokens: number;
  /** `null` once any call was to a model with no known price, which is not a price of zero. */
  costUsd: number | null;
  /** Some of the counts are estimates, because a server reported none. */
  estimated?: true;
}

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, costUsd: 0 };

export function addUsage(total: Usage, part: Usage): void {
  total.inputTokens += part.inputTokens;
  total.outputTokens += part.outputTokens;
  total.costUsd = total.costUsd === null || part.costUsd === null ? null : total.costUsd + part.costUsd;
  if (part.estimated) total.estimated = true;
}

export function sumUsage(parts: Iterable<Usage>): Usage {
  const total = { ...NO_USAGE };
  for (const part of parts) addUsage(total, part);
  return total;
}

export function usageSince(before: Usage, now: Usage): Usage {
  return {
    inputTokens: now.inputTokens - before.inputTokens,
    outputTokens: now.outputTokens - before.outputTokens,
    costUsd: now.costUsd === null || before.costUsd === null ? null : now.costUsd - before.costUsd,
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

export function formatUsage(usage: Usage): string {
  return `${usage.estimated ? "about " : ""}${plural(tokensOf(usage), "token")}, ${formatCost(usage) || "price unknown"}`;
}
