import { Agent, fetch as fetchWith } from "undici";

const LONGEST_SILENCE_MS = 10 * 60_000;

/** A `fetch` that drops a response once it has been silent this long. Node's own gives up on a model after 5 minutes. */
export function createFetch(silenceMs = LONGEST_SILENCE_MS): typeof fetch {
  const dispatcher = new Agent({ headersTimeout: silenceMs, bodyTimeout: silenceMs });
  return ((url: string, init: object) => fetchWith(url, { ...init, dispatcher })) as unknown as typeof fetch;
}
