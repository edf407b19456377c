// A provider caches a prompt only once it has begun to reply, so calls that start together would all miss its cache.
import { hash } from "node:crypto";
import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { withTimeout } from "../../project/system/wait.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import { nameOf } from "./failure.js";
import { isClaude } from "./prompt.js";
import { ESTIMATED_CHARS_PER_TOKEN } from "./usage.js";

const LONGEST_WAIT_MS = 10_000;
/** The least time for which providers keep a prefix. */
const CACHE_LIFETIME_MS = 5 * 60_000;

/** By digest, the prefixes that a call of this process has sent. `isCached` settles once its reply has begun or failed. */
const sent = new Map<string, { isCached: Promise<void>; at: number }>();

/** The shortest prefix that the model's provider caches. */
function minimumTokens({ id }: ModelChoice): number {
  if (/haiku-4|opus-4[-.][56]\b/.test(id)) return 4096;
  return /haiku|gemini.*pro/.test(id) ? 2048 : 1024;
}

/** Digests of the request's beginnings that other agents may share and that can be cached, the shortest first. */
export function cacheablePrefixes(choice: ModelChoice, { prompt, tools }: LanguageModelV3CallOptions): string[] {
  const instructions = JSON.stringify([tools, prompt[0]]);
  const whole = instructions + JSON.stringify(prompt.slice(1));
  const minimum = minimumTokens(choice) * ESTIMATED_CHARS_PER_TOKEN;
  // Claude caches only up to the end of a marked message. The others cache whatever beginning is shared.
  const lengths = isClaude(choice)
    ? [instructions.length, whole.length]
    : [Math.max(minimum, instructions.length), instructions.length + minimum];
  return lengths
    .filter((length) => length >= minimum && length <= whole.length)
    .map((length) => hash("sha256", nameOf(choice) + whole.slice(0, length)));
}

/**
 * Waits for the calls that are already caching any of these prefixes. Returns the function to call once this call's
 * reply has begun or failed, which lets later calls with its prefixes go.
 */
export async function waitForCache(prefixes: string[]): Promise<() => void> {
  let release = (): void => undefined;
  const isCached = new Promise<void>((resolve) => {
    release = resolve;
  });
  const now = Date.now();
  const earlier = prefixes.flatMap((prefix) => {
    const known = sent.get(prefix);
    const other = known && now - known.at < CACHE_LIFETIME_MS ? known.isCached : undefined;
    sent.set(prefix, { isCached: other ?? isCached, at: now });
    return other ? [other] : [];
  });
  if (earlier.length > 0) await withTimeout(Promise.all(earlier), LONGEST_WAIT_MS);
  return release;
}
