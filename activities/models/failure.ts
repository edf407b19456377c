import { APICallError } from "@ai-sdk/provider";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import { headline } from "../../protocol/text.js";

type Kind =
  /** A rate limit, an overload, or a provider that has answered before and cannot be reached now. */
  | "rate-limit"
  | "quota"
  | "key"
  /** No request will succeed until a person has changed something. */
  | "unusable"
  | "unreachable"
  /** A server error, or a stream that was cut or fell silent. */
  | "transient"
  /** The conversation does not fit the context window. */
  | "overflow"
  /** This request will never succeed, though others may. */
  | "refused";

const OVERLOAD_STATUSES = new Set([429, 502, 503, 504, 529]);
const OVERLOAD = /overloaded|rate.?limit|too many requests/i;
const NO_QUOTA =
  /insufficient.(quota|balance)|exceeded your current quota|credit balance|usage.?limit|hit your (\w+ )?limit/i;
const OVERFLOW =
  /context.(length|window|size)|(prompt|input|request) is too (long|large)|input token count|maximum prompt length|too many tokens/i;

/** Unlike the provider's own error, it holds neither the request nor the key, so it is safe to record. */
export class ModelFailure extends Error {
  override readonly name = "ModelFailure";
  readonly kind: Kind;
  readonly retryAfterMs: number | undefined;

  constructor(kind: Kind, message: string, retryAfterMs?: number) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
  }
}

function retryAfterMs(headers: Record<string, string> = {}): number | undefined {
  const after = headers["retry-after"] ?? "";
  const candidates = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    Number(after || Number.NaN) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const delay = candidates.find(Number.isFinite);
  return delay === undefined || delay <= 0 ? undefined : Math.min(delay, 24 * 3_600_000);
}

/** An error inside a stream is the provider's own JSON, with the message at its top or one level down. */
function textOf(error: unknown): string {
  if (!isRecord(error)) return messageOf(error);
  return typeof error["message"] === "string" ? error["message"] : textOf(error["error"]);
}

/** For a failure that has no HTTP status to go by. */
export function kindOfText(detail: string): Kind {
  if (NO_QUOTA.test(detail)) return "quota";
  if (OVERLOAD.test(detail)) return "rate-limit";
  return OVERFLOW.test(detail) ? "overflow" : "transient";
}

export function classifyFailure(error: unknown, { provider, id }: ModelChoice, hasAnswered: boolean): ModelFailure {
  const key = provider.apiKeyEnv && process.env[provider.apiKeyEnv];
  const detail = headline(key ? textOf(error).replaceAll(key, "<key>") : textOf(error), 400).replace(/\.$/, "");
  const model = `${provider.id}/${id}`;
  if (!APICallError.isInstance(error) || error.statusCode === 200 || /Headers Timeout/.test(detail)) {
    return new ModelFailure(kindOfText(detail), `The reply of ${model} broke off: ${detail}.`);
  }
  const status = error.statusCode;
  if (status === undefined) {
    const unreachable = `Cannot reach ${provider.id} at ${provider.baseUrl} (${detail}).`;
    return hasAnswered
      ? new ModelFailure("rate-limit", unreachable)
      : new ModelFailure("unreachable", `${unreachable} Check the address, and that the server runs.`);
  }
  const answer = `${model} answered with HTTP ${status}: ${detail}.`;
  const delay = retryAfterMs(error.responseHeaders);
  if (status === 402 || NO_QUOTA.test(detail)) return new ModelFailure("quota", answer, delay);
  if (status === 401 || status === 403 || /API key not valid/i.test(detail)) {
    return new ModelFailure(
      "key",
      `${answer} Check ${provider.apiKeyEnv ?? `api_key_env under [providers.${provider.id}]`}.`,
    );
  }
  if (status === 404 && !hasAnswered) {
    return new ModelFailure("unusable", `${answer} Check the model's id, and the address ${provider.baseUrl}.`);
  }
  if (OVERLOAD_STATUSES.has(status)) return new ModelFailure("rate-limit", answer, delay);
  if (status === 413 || OVERFLOW.test(detail)) return new ModelFailure("overflow", answer);
  return new ModelFailure(error.isRetryable ? "transient" : "refused", answer);
}
