import type { LanguageModelV3Usage } from "@ai-sdk/provider";
import type { PriceOptions } from "@pydantic/genai-prices";
import { isRecord } from "../../protocol/json.js";
import type { ModelChoice, Price } from "../../protocol/setup/models.js";
import type { Usage } from "../../protocol/work/usage.js";

export const ESTIMATED_CHARS_PER_TOKEN = 4;
/** The share of the standard price that batches and flex cost. */
const DISCOUNT = 0.5;
/** Caching input for an hour costs this many times its price. */
const HOUR_FACTOR = 2;

/** The counts that the provider has reported so far. `input` includes the cached tokens. */
export interface TokenCounts {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  /** Those of `cacheWrite` that Anthropic keeps for an hour, which costs more. */
  cacheWriteHour?: number;
  /** Web searches, which are billed on top of the tokens. */
  searches?: number;
}

function countAt(holder: unknown, key: string): number {
  const count = isRecord(holder) ? holder[key] : undefined;
  return typeof count === "number" ? count : 0;
}

export function countsInFinish({ inputTokens, outputTokens, raw }: LanguageModelV3Usage): TokenCounts {
  const input = inputTokens.total ?? 0;
  return {
    input,
    // Over Chat Completions, Gemini and xAI count their thinking only in the total.
    output: Math.max(outputTokens.total ?? 0, raw?.["prompt_tokens"] ? countAt(raw, "total_tokens") - input : 0),
    cacheRead: inputTokens.cacheRead,
    cacheWrite: inputTokens.cacheWrite ?? countAt(raw?.["prompt_tokens_details"], "cache_write_tokens"),
    cacheWriteHour: countAt(raw?.["cache_creation"], "ephemeral_1h_input_tokens"),
  };
}

/**
 * The counts in one raw event, for a stream that fails before it finishes. The output count of a start event is
 * ignored.
 */
export function countsInRawUsage(usage: Record<string, unknown>, isStart: boolean): TokenCounts {
  const cacheRead = countAt(usage, "cache_read_input_tokens");
  const cacheWrite = countAt(usage, "cache_creation_input_tokens");
  const input = countAt(usage, "prompt_tokens") || countAt(usage, "input_tokens") + cacheRead + cacheWrite;
  const output = isStart ? 0 : countAt(usage, "completion_tokens") || countAt(usage, "output_tokens");
  return { ...(input > 0 && { input, cacheRead, cacheWrite }), output };
}

/** The model's entry in the offline price list, found by its provider's name or else by its address. */
export async function listingOf({ provider, id }: ModelChoice): Promise<PriceListing | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  for (const where of [{ providerId: provider.id }, { providerApiUrl: provider.baseUrl }] satisfies PriceOptions[]) {
    const model = calcPrice({}, id, where)?.model;
    if (!model) continue;
    return {
      contextWindow: model.context_window,
      costOf: ({ input, output, cacheRead, cacheWrite, cacheWriteHour, searches }, isDiscounted) => {
        const counts = {
          input_tokens: input,
          output_tokens: output,
          cache_read_tokens: cacheRead,
          cache_write_tokens: cacheWrite,
          ...(cacheWriteHour > 0 && { cache_write_1h_tokens: cacheWriteHour }),
          ...(searches > 0 && { web_searches: searches }),
        };
        const standard = calcPrice(counts, id, where)?.total_price;
        if (!isDiscounted || standard === undefined) return standard;
        // Flex costs what a batch does. The list gives the standard price where it has no other.
        const listed = calcPrice(counts, id, { ...where, priceContext: { processing: "batch" } })?.total_price;
        return listed !== undefined && listed < standard ? listed : standard * DISCOUNT;
      },
    };
  }
  return undefined;
}

export interface PriceListing {
  contextWindow?: number;
  costOf(counts: Required<TokenCounts>, isDiscounted?: boolean): number | undefined;
}

function costAt(price: Price, { input, output, cacheRead, cacheWrite, cacheWriteHour }: Required<TokenCounts>): number {
  const written =
    (cacheWrite - cacheWriteHour) * (price.cacheWrite ?? price.input) + cacheWriteHour * HOUR_FACTOR * price.input;
  const cached = cacheRead * (price.cacheRead ?? price.input) + written;
  return ((input - cacheRead - cacheWrite) * price.input + cached + output * price.output) / 1e6;
}

export interface Prices {
  /** From the config. It takes precedence. */
  price?: Price;
  listing?: PriceListing;
  /** The call is billed at a half-price tier. */
  isDiscounted?: boolean;
}

function costOf(counts: Required<TokenCounts>, { price, listing, isDiscounted }: Prices): number | undefined {
  return price ? costAt(price, counts) * (isDiscounted ? DISCOUNT : 1) : listing?.costOf(counts, isDiscounted);
}

/** Whether input that is read from the provider's cache is known to cost less. */
export function hasCacheDiscount(prices: Prices): boolean {
  const costWith = (cacheRead: number): number =>
    costOf({ input: 1000, output: 0, cacheRead, cacheWrite: 0, cacheWriteHour: 0, searches: 0 }, prices) ?? 0;
  return costWith(1000) < costWith(0);
}

/** A count that the provider left out is estimated from the number of characters. */
export function priceUsage(
  { cacheRead = 0, cacheWrite = 0, cacheWriteHour = 0, searches = 0, ...reported }: TokenCounts,
  chars: { input: () => number; output: number },
  prices: Prices,
): Usage {
  const input = reported.input || Math.ceil(chars.input() / ESTIMATED_CHARS_PER_TOKEN);
  const output = reported.output || Math.ceil(chars.output / ESTIMATED_CHARS_PER_TOKEN);
  const isEstimated = input !== reported.input || output !== (reported.output ?? 0);
  const counts = {
    input,
    output,
    searches,
    cacheRead,
    cacheWrite,
    cacheWriteHour: Math.min(cacheWriteHour, cacheWrite),
  };
  // Inconsistent counts make the cost unknown, but do not invalidate the reply.
  const cost = cacheRead + cacheWrite > input ? undefined : costOf(counts, prices);
  return {
    inputTokens: input,
    outputTokens: output,
    costUsd: cost ?? null,
    ...(cacheRead > 0 && { cachedTokens: cacheRead }),
    ...(isEstimated && { estimated: true }),
  };
}
