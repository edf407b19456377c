import { apiKeyOf } from "../../project/api-keys.js";
import { dispatcherFor, proxyVariableFor, targetOf } from "../../project/system/http.js";
import { messageOf } from "../../protocol/errors.js";
import { ANTHROPIC_VERSION, type ModelChoice, type Provider } from "../../protocol/setup/models.js";
import type { Diagnosis } from "./diagnosis.js";

const TIMEOUT_MS = 10_000;

function headersFor(provider: Provider): Record<string, string> {
  const { api } = provider;
  const key = apiKeyOf(provider);
  if (!key) return {};
  if (api === "anthropic") return { "x-api-key": key, "anthropic-version": ANTHROPIC_VERSION };
  return api === "google" ? { "x-goog-api-key": key } : { authorization: `Bearer ${key}` };
}

/** Asks for the provider's list of models, which costs nothing, and shows whether the address and the key are right. */
export async function checkProvider({ provider, id }: ModelChoice): Promise<Diagnosis> {
  const { baseUrl, apiKeyEnv } = provider;
  const model = `${provider.id}/${id}`;
  const url = new URL(`${baseUrl.replace(/\/$/, "")}/models`);
  let status: number;
  try {
    const dispatcher = await dispatcherFor(url);
    const response = await dispatcher.request({
      ...targetOf(url),
      method: "GET",
      headers: headersFor(provider),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await response.body.dump();
    status = response.statusCode;
  } catch (error) {
    const cause = messageOf(error) || "no answer";
    const fix = `Check ${proxyVariableFor(url) ?? "the network"}, or correct the address in its BASE_URL variable or [providers] table.`;
    return { status: "error", text: `${model}: cannot reach ${baseUrl} (${cause}). ${fix}` };
  }
  if (status === 200)
    return { status: "ok", text: `${model}: ${baseUrl} answers${apiKeyEnv ? ` to ${apiKeyEnv}` : ""}` };
  // Gemini answers a bad key with 400.
  if (status === 401 || (status === 400 && provider.api === "google")) {
    const fix = apiKeyEnv ? `Set ${apiKeyEnv} to a valid key.` : `Set api_key_env under [providers.${provider.id}].`;
    return { status: "error", text: `${model}: ${baseUrl} rejects the key (HTTP ${status}). ${fix}` };
  }
  const fix = "To try the model itself: stepflow doctor --live";
  return { status: "warning", text: `${model}: ${baseUrl} does not list its models (HTTP ${status}). ${fix}` };
}
