import type { Dispatcher } from "undici";
import { messageOf } from "../../protocol/errors.js";
import type { RemoteAgent } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import { proxyVariableFor, targetOf } from "../system/http.js";
import { tokenOf } from "./access.js";
import { RemoteError } from "./errors.js";

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 307, 308];
const BUSY = [408, 429, 503];
const FROM_GATEWAY = [502, 504];
const WITHOUT_BODY = [204, 205, 304];

interface Init {
  method?: "GET" | "POST";
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

function errorFor(status: number, { endpoint, tokenEnv }: RemoteAgent): RemoteError | undefined {
  const agent = `The remote agent at ${endpoint}`;
  if (BUSY.includes(status)) return new RemoteError("busy", `${agent} answered with HTTP ${status}.`);
  if (FROM_GATEWAY.includes(status)) return new RemoteError("unreachable", `${agent} answered with HTTP ${status}.`);
  if (status !== 401 && status !== 403) return undefined;
  return new RemoteError(
    "token",
    tokenEnv
      ? `${agent} rejects the token (HTTP ${status}). Check ${tokenEnv}.`
      : `${agent} needs a token (HTTP ${status}). Name its variable in the role's a2a.token_env.`,
  );
}

/**
 * As much of `fetch` as the A2A SDK uses. It adds the token, and so refuses every origin but the endpoint's, also after
 * a redirect. It has no time limit: the caller aborts it.
 */
export function fetchFor(agent: RemoteAgent, dispatcher: Dispatcher): typeof fetch {
  const { endpoint } = agent;
  const { origin } = new URL(endpoint);
  const token = tokenOf(agent);
  const send = async (address: string | URL, init: Init = {}, redirects = 0): Promise<Response> => {
    const url = new URL(address);
    if (url.origin !== origin || redirects > MAX_REDIRECTS) {
      const where = `${headline(url.origin + url.pathname, 200)}, which stepflow does not follow`;
      throw new RemoteError(
        "unusable",
        `${endpoint} redirects to ${where}. If you trust it, make it the a2a.endpoint.`,
      );
    }
    const { method = "GET", body, signal } = init;
    const headers = { ...init.headers, ...(token && { authorization: `Bearer ${token}` }) };
    const response = await dispatcher.request({ ...targetOf(url), method, headers, body, signal }).catch((cause) => {
      const proxy = proxyVariableFor(url);
      const detail = `${headline(messageOf(cause), 200) || "no answer"}${proxy ? `, with ${proxy} set` : ""}`;
      throw new RemoteError("unreachable", `Cannot reach the remote agent at ${endpoint} (${detail}).`);
    });
    const { statusCode: status, headers: received } = response;
    const location = REDIRECTS.includes(status) ? received["location"] : undefined;
    const error = errorFor(status, agent);
    if (error || location !== undefined) await response.body.dump();
    if (error) throw error;
    if (location !== undefined) return send(new URL(String(location), url), init, redirects + 1);
    if (method === "POST" && status >= 400 && status < 500) {
      const text = await response.body.text();
      if (text.includes('"jsonrpc"')) return new Response(text, { status });
      throw new RemoteError("bad-request", `The remote agent at ${endpoint} answered with HTTP ${status}.`);
    }
    const stream = WITHOUT_BODY.includes(status) ? null : ReadableStream.from<Uint8Array>(response.body);
    return new Response(stream, { status, headers: { "content-type": String(received["content-type"]) } });
  };
  return send as typeof fetch;
}
