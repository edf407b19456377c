import { APICallError } from "@ai-sdk/provider";
import { messageOf } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import type { ModelChoice } from "../../protocol/models.js";
import { headline } from "../../protocol/text.js";

const POLICIES = {
  /** A rate limit, an overload, or a provider that has answered before and cannot be reached now. */
  busy: { maxTries: Infinity, haltsRun: false },
  /** A server error or a cut stream. */
  transient: { maxTries: 5, haltsRun: false },
  /** This request will never succeed, though others may. */
  refused: { maxTries: 1, haltsRun: false },
  /** No request will succeed until a person has changed something. */
  unusable: { maxTries: 1, haltsRun: true },
  unreachable: { maxTries: 2, haltsRun: true },
};

/** Unlike the provider's own error, it holds neither the request nor the key, so it is safe to record. */
export class ModelFailure extends Error {
  override readonly name = "ModelFailure";
  readonly maxTries: number;
  readonly haltsRun: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(kind: keyof typeof POLICIES, message: string, retryAfterMs?: number) {
    super(message);
    this.maxTries = POLICIES[kind].maxTries;
    this.haltsRun = POLICIES[kind].haltsRun;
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

export function classifyFailure(error: unknown, { provider, id }: ModelChoice, hasAnswered: boolean): ModelFailure {
  const key = provider.apiKeyEnv && process.env[provider.apiKeyEnv];
  const raw = isRecord(error) && typeof error["message"] === "string" ? error["message"] : messageOf(error);
  const detail = headline(key ? raw.replaceAll(key, "<key>") : raw, 400).replace(/\.$/, "");
  const model = `${provider.id}/${id}`;
  if (!APICallError.isInstance(error) || error.statusCode === 200) {
    return new ModelFailure("transient", `The reply of ${model} broke off: ${detail}.`);
  }
  const status = error.statusCode;
  if (status === undefined) {
    const unreachable = `Cannot reach ${provider.id} at ${provider.baseUrl} (${detail}).`;
    return hasAnswered
      ? new ModelFailure("busy", unreachable)
      : new ModelFailure("unreachable", `${unreachable} Check the address, and that the server runs.`);
  }
  const answer = `${model} answered with HTTP ${status}: ${detail}.`;
  if (status === 401 || status === 402 || status === 403 || /API key not valid/i.test(detail)) {
    return new ModelFailure(
      "unusable",
      `${answer} Check ${provider.apiKeyEnv ?? `api_key_env under [providers.${provider.id}]`}.`,
    );
  }
  if (status === 404 && !hasAnswered)
    return new ModelFailure("unusable", `${answer} Check the model's id, and the address ${provider.baseUrl}.`);
  if (status === 429 || status === 503 || status === 529)
    return new ModelFailure("busy", answer, retryAfterMs(error.responseHeaders));
  return new ModelFailure(error.isRetryable ? "transient" : "refused", answer);
}
