import { digest } from "../../protocol/digest.js";

/** Anthropic's alphabet, and the length that OpenAI's Responses API allows. */
const STRICT_ID = /^[\w-]{1,64}$/;

/**
 * Assigns the tool calls in one request ids that are unique and valid for the provider. An id depends only on earlier
 * calls, so it is the same in later requests, as the provider's cache and signatures require.
 */
export class ToolCallIds {
  private readonly used = new Set<string>();
  private readonly isStrict: boolean;

  /**
   * Unless `isStrict`, a server gets its own ids back unchanged, since some encode a signature or the tool's name in
   * them.
   */
  constructor(isStrict: boolean) {
    this.isStrict = isStrict;
  }

  /** `isOwn` is true if the call was made by the same model that receives this request. */
  next(given: string, isOwn: boolean): string {
    const isUsable = isOwn && (this.isStrict ? STRICT_ID.test(given) : given !== "");
    let id = isUsable ? given : undefined;
    // Nine letters and digits, which is all that Mistral takes.
    while (id === undefined || this.used.has(id)) id = digest(`${this.used.size}/${id}`, 9);
    this.used.add(id);
    return id;
  }
}
