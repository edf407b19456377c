import { APICallError } from "@ai-sdk/provider";
import { messageOf } from "../../protocol/errors.js";
import { isRecord, tryParseJson } from "../../protocol/json.js";

/**
 * Errors are truncated, because their later part may quote the prompt, which must not affect how they are classified.
 */
const MESSAGE_CHARS = 600;
const LONGEST_WAIT_MS = 24 * 3_600_000;

/** An error from any provider, in a common form. */
export interface ProviderError {
  message: string;
  /** Its types, codes and reasons, such as `model_not_found`. */
  codes: string;
  status?: number;
  retryAfterMs?: number;
}

/** The error and its nested errors. Gateways wrap the upstream provider's error, and Google lists details. */
function layersOf(value: unknown): Record<string, unknown>[] {
  if (Array.isArray(value)) return value.flatMap(layersOf);
  if (!isRecord(value)) return [];
  const { error, response, details, violations, metadata } = value;
  const raw = isRecord(metadata) ? metadata["raw"] : undefined;
  const upstream = typeof raw === "string" ? (tryParseJson(raw) ?? { message: raw }) : raw;
  return [value, ...[error, response, details, violations, upstream].flatMap(layersOf)];
}

function textsAt(layers: Record<string, unknown>[], ...keys: string[]): string[] {
  const values = layers.flatMap((layer) => keys.map((key) => layer[key]));
  return [...new Set(values.filter((value) => typeof value === "string"))].filter(Boolean);
}

function retryAfterMs(headers: Record<string, string> = {}, retryDelay = ""): number | undefined {
  const after = headers["retry-after"] ?? "";
  const candidates = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    Number(after || Number.NaN) * 1000,
    Date.parse(after) - Date.now(),
    Number.parseFloat(retryDelay) * 1000,
  ];
  const delay = candidates.find(Number.isFinite);
  return delay === undefined || delay <= 0 ? undefined : Math.min(delay, LONGEST_WAIT_MS);
}

/** `error` is what a provider's package threw, or an error's JSON from inside a stream. */
export function readProviderError(error: unknown): ProviderError {
  const call = APICallError.isInstance(error) ? error : undefined;
  const layers = layersOf(call ? tryParseJson(call.responseBody ?? "") : error);
  const messages = textsAt(layers, "message", "error", "detail").join(": ");
  const fallback = call ? call.responseBody?.trim() || messageOf(call.cause ?? call) : JSON.stringify(error);
  const statuses = [call?.statusCode, ...layers.flatMap(({ code, statusCode }) => [statusCode, code])].map(Number);
  return {
    message: (messages || fallback).slice(0, MESSAGE_CHARS),
    codes: textsAt(layers, "type", "code", "error_code", "reason", "param", "quotaId").join(" "),
    status: statuses.find((status) => status >= 300 && status < 600),
    retryAfterMs: retryAfterMs(call?.responseHeaders, textsAt(layers, "retryDelay")[0]),
  };
}
