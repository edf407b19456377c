import { APICallError } from "@ai-sdk/provider";
import { apiKeyOf } from "../../project/api-keys.js";
import { proxyVariableFor } from "../../project/system/http.js";
import type { ModelChoice } from "../../protocol/setup/models.js";
import { headline } from "../../protocol/text.js";
import { type Fault, faultOf } from "./faults.js";
import { readProviderError } from "./provider-error.js";

interface Details {
  retryAfterMs?: number;
  /** The provider's error text, if it rejected the content of the request. */
  rejection?: string;
  /** What the model is told before it is asked again. */
  advice?: string;
}

/**
 * A failed model call. Unlike the provider's own error, its message contains neither the request nor the API key, so it
 * is safe to record.
 */
export class ModelFailure extends Error {
  override readonly name = "ModelFailure";
  readonly kind: Fault;
  readonly details: Details;

  constructor(kind: Fault, message: string, details: Details = {}) {
    super(message);
    this.kind = kind;
    this.details = details;
  }
}

export function nameOf({ provider, id }: ModelChoice): string {
  return `${provider.id}/${id}`;
}

/** A provider's error text on one line, with the API key redacted. */
export function quote(text: string, { provider }: Pick<ModelChoice, "provider">): string {
  const key = apiKeyOf(provider);
  return headline(key ? text.replaceAll(key, "<key>") : text, 400).replace(/\.$/, "");
}

function fixFor(fault: Fault, { provider }: ModelChoice): string {
  if (fault === "key") return ` Check ${provider.apiKeyEnv ?? `api_key_env under [providers.${provider.id}]`}.`;
  if (fault === "unknown-model")
    return ` Check the model's id, and the address ${provider.baseUrl}. To name another model, use --model.`;
  return fault === "unusable" ? " Mend that at the provider, or name another model with --model." : "";
}

function cannotReach(cause: string, { provider }: ModelChoice, hasAnswered: boolean): ModelFailure {
  const proxy = proxyVariableFor(new URL(provider.baseUrl));
  const text = `Cannot reach ${provider.id} at ${provider.baseUrl} (${cause}).`;
  const fix = `Check the address, ${proxy ? `${proxy} and NO_PROXY, ` : ""}and that the server runs.`;
  return hasAnswered ? new ModelFailure("rate-limit", text) : new ModelFailure("unreachable", `${text} ${fix}`);
}

/**
 * Excludes overloads and rate limits. Other server errors may be caused by the request: a gateway's timeout on a long
 * reply recurs every time.
 */
export function isServerError({ kind, message }: ModelFailure): boolean {
  return (kind === "server-error" || kind === "rate-limit") && !/overloaded|rate.?limit/i.test(message);
}

/** Whether the request got no HTTP response at all. */
export function isUnanswered(error: unknown): boolean {
  return APICallError.isInstance(error) && error.statusCode === undefined;
}

/**
 * `hasAnswered` is whether the provider has ever responded in this run, which distinguishes an outage from a wrong
 * address.
 */
export function classifyFailure(error: unknown, choice: ModelChoice, hasAnswered: boolean): ModelFailure {
  if (error instanceof ModelFailure) return error;
  const { message, codes, status, retryAfterMs } = readProviderError(error);
  const detail = quote(message, choice);
  if (isUnanswered(error)) return cannotReach(detail, choice, hasAnswered);
  const text = `${message} ${codes}`;
  const fault = faultOf(text, status);
  const what =
    status === undefined
      ? `The reply of ${nameOf(choice)} broke off`
      : `${nameOf(choice)} answered with HTTP ${status}`;
  // The Responses API answers 404 for reasoning that it does not know.
  const isRejection = ["refused", "overflow", "unusable"].includes(fault) || status === 404;
  return new ModelFailure(fault, `${what}: ${detail}.${fixFor(fault, choice)}`, {
    retryAfterMs,
    rejection: isRejection ? text : undefined,
  });
}
