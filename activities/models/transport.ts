import { STATUS_CODES } from "node:http";
import { redirectingDispatcherFor, targetOf } from "../../project/system/http.js";
import type { JsonObject } from "../../protocol/json.js";

/** What the providers' packages have no option for. */
export interface RequestHooks {
  editBody?: (body: JsonObject) => void;
  /** Is given each piece of the response as it arrives, keep-alives included. */
  onBytes?: (bytes: Buffer) => void;
  /** Gives the response's JSON, so that nothing is sent. */
  answer?: (body: JsonObject, headers: Record<string, string>) => JsonObject;
}

interface Init {
  method?: "GET" | "POST";
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

type Answer = Pick<Response, "ok" | "status" | "statusText" | "headers" | "body">;

const NO_TIME_LIMITS = { headersTimeout: 0, bodyTimeout: 0 };

/** Agents share one `fetch`, so it finds a call's hooks by that call's abort signal. */
export const hooksBySignal = new WeakMap<AbortSignal, RequestHooks>();

function edited(json: string | undefined, edit: RequestHooks["editBody"]): string | undefined {
  if (json === undefined || !edit) return json;
  const body = JSON.parse(json) as JsonObject;
  edit(body);
  return JSON.stringify(body);
}

async function* observed(body: AsyncIterable<Buffer>, hooks?: RequestHooks): AsyncGenerator<Buffer> {
  for await (const bytes of body) {
    hooks?.onBytes?.(bytes);
    yield bytes;
  }
}

/** As much of `fetch` as the providers use, at a third of its cost. It has no time limit: the caller aborts it. */
export async function createFetch(baseUrl: string): Promise<typeof fetch> {
  const dispatcher = await redirectingDispatcherFor(new URL(baseUrl));
  const send = async (url: string, { method = "GET", body, ...init }: Init = {}): Promise<Answer> => {
    const hooks = init.signal && hooksBySignal.get(init.signal);
    if (hooks?.answer) return Response.json(hooks.answer(JSON.parse(body ?? "") as JsonObject, init.headers ?? {}));
    const response = await dispatcher
      .request({ ...init, ...NO_TIME_LIMITS, ...targetOf(new URL(url)), method, body: edited(body, hooks?.editBody) })
      .catch((cause: unknown) => {
        throw new TypeError("fetch failed", { cause });
      });
    const status = response.statusCode;
    return {
      ok: status >= 200 && status < 300,
      status,
      statusText: STATUS_CODES[status] ?? "",
      headers: new Headers(response.headers as Record<string, string>),
      body: ReadableStream.from(observed(response.body, hooks)),
    };
  };
  return send as typeof fetch;
}
