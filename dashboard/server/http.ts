// Who may ask, and what each address answers.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { isLoopback } from "../../project/system/http.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Dated } from "../api.js";
import { pageDocument } from "../document.js";
import { pageJson } from "../views/json.js";
import { perform } from "./actions.js";
import { Queries } from "./queries.js";
import type { DashboardState } from "./state.js";

/** An action's texts become arguments of a command, each of which the system limits to 128 KiB. */
const MAX_BODY_BYTES = 100_000;

const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "frame-ancestors 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

interface Answer {
  status: number;
  type: "text/plain" | "text/html" | "application/json";
  body: string;
}

function refusal(status: number, text: string): Answer {
  return { status, type: "text/plain", body: `${text}\n` };
}

function data(value: unknown): Answer {
  return { status: 200, type: "application/json", body: pageJson(value) };
}

/** Another site can reach this server under a name of its own, or send requests that carry its origin. */
function isFromOwnPage({ headers: { host = "", origin } }: IncomingMessage): boolean {
  const own = `http://${host}`;
  return URL.canParse(own) && isLoopback(new URL(own)) && (origin === undefined || origin === own);
}

export function requestHandler(state: DashboardState, onUse: () => void): RequestListener {
  const { start, end } = pageDocument({ isLive: true });
  const queries = new Queries();

  async function answer(request: IncomingMessage): Promise<Answer> {
    if (!isFromOwnPage(request)) return refusal(403, "The dashboard answers only its own page.");
    const { pathname, searchParams } = new URL(`http://localhost${request.url}`);
    if (!state.accepts(searchParams.get("token") ?? ""))
      return refusal(401, "This address has no valid token. For one that has, run: stepflow dashboard");
    onUse();
    if (request.method === "POST" && pathname === "/api/actions") {
      if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES))
        return refusal(413, "The text may have 100 kB. Put it into a file, and name that file.");
      return data(await perform(await json(request).catch(() => undefined), state));
    }
    if (request.method !== "GET") return refusal(405, "That method is not served here.");
    if (pathname === "/") return { status: 200, type: "text/html", body: start + end };
    const found = await queries.answer(pathname, searchParams);
    if (found === undefined) return refusal(404, "There is nothing at this address.");
    return data({ now: Date.now(), data: found } satisfies Dated<unknown>);
  }

  function failure(error: unknown): Answer {
    if (!(error instanceof UsageError)) console.error(error);
    return refusal(error instanceof UsageError ? 400 : 500, messageOf(error));
  }

  function send(response: ServerResponse, { status, type, body }: Answer): void {
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
  }

  return (request, response) =>
    void answer(request)
      .catch(failure)
      .then((result) => send(response, result));
}
