import type { LanguageModelV3Usage } from "@ai-sdk/provider";
import type { ModelChoice } from "../../protocol/setup/models.js";
import type { Usage } from "../../protocol/work/usage.js";

export async function priceUsage(
  { provider, id }: ModelChoice,
  { inputTokens, outputTokens }: LanguageModelV3Usage,
): Promise<Usage> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const usage = { inputTokens: inputTokens.total ?? 0, outputTokens: outputTokens.total ?? 0 };
  const cached = { cache_read_tokens: inputTokens.cacheRead ?? 0, cache_write_tokens: inputTokens.cacheWrite ?? 0 };
  // A reply whose counts are missing or do not add up is still a reply. Only its cost is unknown.
  const isCounted =
    inputTokens.total !== undefined && cached.cache_read_tokens + cached.cache_write_tokens <= usage.inputTokens;
  const counts = { input_tokens: usage.inputTokens, output_tokens: usage.outputTokens, ...cached };
  const price = isCounted ? calcPrice(counts, id, { providerId: provider.id }) : null;
  return { ...usage, costUsd: price?.total_price ?? null };
}

const ASSUMED_CONTEXT_WINDOW = 128_000;

export async function contextWindowOf({ provider, id }: ModelChoice): Promise<number> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  return (
    provider.contextWindow ??
    calcPrice({}, id, { providerId: provider.id })?.model.context_window ??
    ASSUMED_CONTEXT_WINDOW
  );
}
