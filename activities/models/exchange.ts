import { APICallError } from "@ai-sdk/provider";
import { messageOf } from "../../protocol/errors.js";
import { isRecord, tryParseJson } from "../../protocol/json.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import { formatDuration } from "../../protocol/text.js";
import { ModelFailure, nameOf, quote } from "./failure.js";
import type { Connection } from "./providers.js";
import type { ModelRequest } from "./request.js";
import type { ReplyStream } from "./stream.js";
import { hooksBySignal } from "./transport.js";

const DEFAULT_SILENCE_MS = 10 * 60_000;
/** A call may first wait a quarter of an hour for spare capacity. */
const FLEX_SILENCE_MS = 25 * 60_000;
/** Multiplies the silence timeout while the provider reports that the model is thinking, and sends keep-alives. */
const THINKING_FACTOR = 6;
/** Enough for an error's JSON, or for a page's title. */
const HEAD_BYTES = 4096;

export interface Exchange {
  choice: ModelChoice;
  request: ModelRequest;
  /** Accumulates the response as it streams. */
  reply: ReplyStream;
  signal: AbortSignal;
  onProgress: () => void;
  onOutput: () => void;
  onText: (text: string) => void;
}

/**
 * The error for a response that is not from a model, such as a web page. A single page may be a firewall blocking one
 * prompt. Two in a row mean that something, such as a sign-in page, is in front of the model.
 */
function pageFailure(body: string, contentType: string, choice: ModelChoice, connection: Connection): ModelFailure {
  const title = /<title[^>]*>([^<]+)/i.exec(body)?.[1];
  const fault = connection.hasSentPage ? "unusable" : "refused";
  connection.hasSentPage = true;
  return new ModelFailure(
    fault,
    `${nameOf(choice)} sent ${contentType} in place of a stream of events: ${quote(title ?? body, choice)}. ` +
      `Check the address ${choice.provider.baseUrl}, and any proxy on the way.`,
  );
}

/** The error for a successful response that was not an event stream. */
function notAStream(body: string, contentType: string, { choice, reply }: Exchange, connection: Connection): unknown {
  const json = tryParseJson(body);
  if (isRecord(json)) reply.addRawEvent(json);
  return isRecord(json) && (json["error"] || json["message"])
    ? json
    : pageFailure(body, contentType, choice, connection);
}

/** Refines an error from the provider's SDK package, using details of the HTTP response. */
function explain(error: APICallError, { choice, reply }: Exchange, connection: Connection): unknown {
  const { statusCode, responseHeaders, responseBody = "", data, cause } = error;
  // The Responses API's package throws on an early failure event, which may include token usage.
  if (isRecord(data)) reply.addRawEvent(data);
  if (statusCode === 403 && responseHeaders?.["content-type"]?.includes("html"))
    return pageFailure(responseBody, "a page with HTTP 403", choice, connection);
  if (statusCode !== 200 || reply.outputChars > 0) return error;
  return new ModelFailure(
    "server-error",
    `${nameOf(choice)} dropped the connection before it replied (${messageOf(cause)}).`,
  );
}

/** Sends one request, and reads its response to the end. It rejects with the provider's error, if there is one. */
export async function exchange(connection: Connection, given: Exchange): Promise<void> {
  const { choice, request, reply, signal } = given;
  const { id, silenceMs = request.sent.has("flex") ? FLEX_SILENCE_MS : DEFAULT_SILENCE_MS } = choice.provider;
  const controller = new AbortController();
  const abort = (): void => controller.abort(signal.reason);
  let outputAt = performance.now();
  let hasThoughtTooLong = false;
  const silence = setTimeout(() => {
    const limit = formatDuration(hasThoughtTooLong ? THINKING_FACTOR * silenceMs : silenceMs);
    const cause = `The reply of ${nameOf(choice)} broke off: the model gave no output for ${limit}.`;
    controller.abort(
      new ModelFailure("broken", `${cause} To wait longer, set silence_timeout_secs under [providers.${id}].`),
    );
  }, silenceMs);
  let head = Buffer.alloc(0);
  hooksBySignal.set(controller.signal, {
    editBody: request.editBody,
    onBytes(bytes) {
      given.onProgress();
      if (!reply.hasEvents && head.length < HEAD_BYTES) head = Buffer.concat([head, bytes]);
      if (!reply.isThinking) return;
      hasThoughtTooLong = performance.now() - outputAt >= (THINKING_FACTOR - 1) * silenceMs;
      if (!hasThoughtTooLong) silence.refresh();
    },
  });
  signal.addEventListener("abort", abort);
  try {
    signal.throwIfAborted();
    const options = { ...request.options, abortSignal: controller.signal, includeRawChunks: true };
    const { stream, response } = await connection.model.doStream(options);
    for await (const part of stream) {
      reply.addPart(part);
      if (part.type === "text-delta") given.onText(part.delta);
      if ("delta" in part ? part.delta === "" : !/-(start|end|call)$/.test(part.type)) continue;
      if (part.type !== "stream-start") given.onOutput();
      outputAt = performance.now();
      silence.refresh();
    }
    // Lines that start with a colon are keep-alives.
    const body = reply.hasEvents
      ? ""
      : head
          .toString()
          .replace(/^(:.*|data: \[DONE\])$/gm, "")
          .trim();
    if (body !== "") throw notAStream(body, response?.headers?.["content-type"] ?? "text", given, connection);
    if (reply.hasEvents) connection.hasSentPage = false;
    if (reply.error !== undefined) throw reply.error;
  } catch (error) {
    const thrown = APICallError.isInstance(error) ? explain(error, given, connection) : error;
    throw reply.error !== undefined && reply.hasEvents ? reply.error : (controller.signal.reason ?? thrown);
  } finally {
    clearTimeout(silence);
    signal.removeEventListener("abort", abort);
  }
}
