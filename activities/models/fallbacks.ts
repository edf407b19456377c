/** The parts of a request that a provider may object to, and without which the agent can still work. */
export type OptionalPart = "flex" | "images" | "outputLimit" | "reasoning" | "schemas" | "cacheMarks" | "effort";

/**
 * The first match wins. Servers word their rejection of `effort` in many ways, so it is the suspect for almost any
 * other error.
 */
const REJECTION_PATTERNS: [OptionalPart, RegExp][] = [
  ["flex", /service.?tier|\bflex\b/i],
  ["images", /image|vision|multi.?modal|content.{0,40}(must be|expected).{0,12}string|unable to process input/i],
  ["outputLimit", /max_?(completion_|output_?|new_)?tokens|(in|for) the (completion|output)|tokens per min/i],
  ["reasoning", /signature|bound to a different conversation|encrypted.content|reasoning_(content|details)|\brs_\w+/i],
  ["schemas", /schema|function_?declarations|grammar|\btools\W{1,2}\d/i],
  ["cacheMarks", /cache_control|caching/i],
  ["effort", /^(?!.*(context|too (long|large)|flagged))/is],
];

/** Which of the `sent` parts to omit when retrying, if the provider's error suggests one. */
export function partToOmit(rejection: string, sent: ReadonlySet<OptionalPart>): OptionalPart | undefined {
  return REJECTION_PATTERNS.find(([part, words]) => sent.has(part) && words.test(rejection))?.[0];
}
