// A2A's JSON-RPC binding on Node's own HTTP server: who may call, how much they may send, and how streams are written.
import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { AGENT_CARD_PATH, AgentCard, formatSSEErrorEvent, formatSSEEvent, SSE_HEADERS } from "@a2a-js/sdk";
import {
  A2A_ERROR_CODE,
  ContentTypeNotSupportedError,
  RequestMalformedError,
  toJsonRpcError,
} from "@a2a-js/sdk/errors";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import * as z from "zod";
import type { TaskService } from "../../client/a2a/service.js";
import { digest } from "../../protocol/digest.js";
import { messageOf } from "../../protocol/errors.js";
import { agentCard } from "./card.js";
import { RequestHandler } from "./handler.js";

const MAX_BODY_BYTES = 1024 * 1024;
/** Proxies and HTTP clients close a connection that stays silent, some after 30 s. */
const KEEP_ALIVE_MS = 15_000;

const envelopeSchema = z.looseObject({
  jsonrpc: z.literal("2.0"),
  method: z.string().min(1),
  id: z.union([z.string(), z.int()]).nullish(),
});
type RequestId = z.infer<typeof envelopeSchema>["id"];

/** The SDK turns a value of any type into text, and fails on a part that is not an object. */
const optionalText = z.string().nullish();
const partSchema = z.looseObject({ text: optionalText, raw: optionalText, url: optionalText });
const messageSchema = z.looseObject({
  messageId: optionalText,
  contextId: optionalText,
  parts: z.array(partSchema).nullish(),
});
const paramsSchema = z.looseObject({ message: messageSchema.nullish() }).optional();

export interface Endpoint {
  service: TaskService;
  token: string;
  /** The address for the agent card. If unset, it is the one that the caller has used. */
  publicUrl: string | undefined;
}

function hasToken({ headers: { authorization = "" } }: IncomingMessage, token: string): boolean {
  // Digests have one length, so the time shows nothing of the token.
  const hash = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(hash(/^Bearer +(.+)$/i.exec(authorization)?.[1] ?? ""), hash(token));
}

/** Returns `undefined` for a body over the limit. */
async function readBody(request: IncomingMessage): Promise<string | undefined> {
  if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) return undefined;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function sendJson(response: ServerResponse, value: unknown, status = 200): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
}

function failure(error: { code: number; message: string }, id: RequestId = null): object {
  return { jsonrpc: "2.0", id, error };
}

function refuse(response: ServerResponse, status: number, message: string): void {
  // The rest of the body is dropped, so that a caller who is still sending gets to read this.
  response.req.resume();
  sendJson(response, failure({ code: A2A_ERROR_CODE.INVALID_REQUEST, message }), status);
}

/** An error before the first event is thrown, and becomes an ordinary response. */
async function sendStream(response: ServerResponse, events: AsyncIterable<unknown>, id: RequestId): Promise<void> {
  const keepAlive = setInterval(() => response.headersSent && response.write(": keep-alive\n\n"), KEEP_ALIVE_MS);
  try {
    for await (const event of events) {
      if (!response.headersSent) response.writeHead(200, SSE_HEADERS);
      response.write(formatSSEEvent(event));
    }
  } catch (error) {
    if (!response.headersSent) throw error;
    response.write(formatSSEErrorEvent(failure(toJsonRpcError(error), id)));
  } finally {
    clearInterval(keepAlive);
  }
  response.end();
}

async function call(service: TaskService, card: AgentCard, body: unknown, response: ServerResponse): Promise<void> {
  const { data: envelope } = envelopeSchema.safeParse(body);
  if (!envelope) return refuse(response, 200, 'The body must be one request with jsonrpc "2.0", a method and an id.');
  const hangUp = new AbortController();
  response.on("close", () => hangUp.abort());
  try {
    const context = new ServerCallContext({
      requestedVersion: response.req.headers["a2a-version"]?.toString() || undefined,
    });
    validateVersion(context.requestedVersion, card, "JSONRPC");
    const { error } = paramsSchema.safeParse(envelope["params"]);
    if (error) throw new RequestMalformedError(z.prettifyError(error));
    const transport = new JsonRpcTransportHandler(new RequestHandler(service, card, hangUp.signal));
    const answer = await transport.handle({ params: {}, ...envelope }, context);
    if (Symbol.asyncIterator in answer) await sendStream(response, answer, envelope.id);
    else sendJson(response, answer);
  } catch (error) {
    sendJson(response, failure(toJsonRpcError(error), envelope.id));
  }
}

export function requestListener({ service, token, publicUrl }: Endpoint): RequestListener {
  const startedAt = new Date().toUTCString();

  function sendCard({ headers }: IncomingMessage, response: ServerResponse, card: AgentCard): void {
    const json = AgentCard.toJSON(card);
    const etag = `"${digest(JSON.stringify(json))}"`;
    response.setHeader("etag", etag).setHeader("last-modified", startedAt).setHeader("cache-control", "max-age=60");
    if (headers["if-none-match"] === etag) response.writeHead(304).end();
    else sendJson(response, json);
  }

  async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, headers } = request;
    const path = request.url?.split("?")[0];
    const card = agentCard(service.skills, publicUrl ?? `http://${headers.host}`);
    // The card is how a caller learns that it needs a token.
    if (path === `/${AGENT_CARD_PATH}` && (method === "GET" || method === "HEAD"))
      return sendCard(request, response, card);
    if (!hasToken(request, token)) {
      response.setHeader("www-authenticate", "Bearer");
      return refuse(response, 401, "Send this server's token in the header Authorization: Bearer <token>.");
    }
    if (path !== "/") return refuse(response, 404, `Calls go to /, and the agent card is at /${AGENT_CARD_PATH}.`);
    if (method !== "POST") return refuse(response.setHeader("allow", "POST"), 405, "Send a call with POST.");
    const text = await readBody(request);
    if (text === undefined) return refuse(response, 413, "The request is larger than 1 MiB, the limit for one.");
    if (!/^application\/(a2a\+)?json\s*(;|$)/i.test(headers["content-type"] ?? "application/json")) {
      const error = new ContentTypeNotSupportedError("The Content-Type must be application/json.");
      return sendJson(response, failure(toJsonRpcError(error)));
    }
    let body: unknown;
    try {
      body = JSON.parse(text);
    } catch (error) {
      return sendJson(response, failure({ code: A2A_ERROR_CODE.PARSE_ERROR, message: messageOf(error) }));
    }
    return call(service, card, body, response);
  }

  // All that is left to fail is the connection.
  return (request, response) => void respond(request, response).catch(() => response.destroy());
}
