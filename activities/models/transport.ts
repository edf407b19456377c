import { STATUS_CODES } from "node:http";
import { Agent } from "undici";

const LONGEST_SILENCE_MS = 10 * 60_000;
const MAX_REDIRECTS = 5;

interface Init {
  method?: "GET" | "POST";
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

type Answer = Pick<Response, "ok" | "status" | "statusText" | "headers" | "body">;

/**
 * As much of `fetch` as the providers use, at a third of its cost. It drops a response once that has been silent this
 * long, where Node's own gives up on a model after 5 minutes.
 */
export function createFetch(silenceMs = LONGEST_SILENCE_MS): typeof fetch {
  const agent = new Agent({ headersTimeout: silenceMs, bodyTimeout: silenceMs, maxRedirections: MAX_REDIRECTS });
  const send = async (url: string, { method = "GET", ...init }: Init = {}): Promise<Answer> => {
    const { origin, pathname, search } = new URL(url);
    const response = await agent
      .request({ ...init, method, origin, path: pathname + search })
      .catch((cause: unknown) => {
        throw new TypeError("fetch failed", { cause });
      });
    const status = response.statusCode;
    return {
      ok: status >= 200 && status < 300,
      status,
      statusText: STATUS_CODES[status] ?? "",
      headers: new Headers(response.headers as Record<string, string>),
      body: ReadableStream.from(response.body),
    };
  };
  return send as typeof fetch;
}
