import type { LanguageModelV3 } from "@ai-sdk/provider";
import { apiKeyOf } from "../../project/api-keys.js";
import { messageOf } from "../../protocol/errors.js";
import { MODEL_APIS, type ModelChoice, type Provider } from "../../protocol/setup/models.js";
import { ModelFailure } from "./failure.js";
import { createFetch } from "./transport.js";
import { listingOf, type PriceListing } from "./usage.js";

export interface Connection {
  model: LanguageModelV3;
  listing?: PriceListing;
  /** The latest response was a web page, or something else that is not from a model. */
  hasSentPage?: boolean;
}

/** Each provider's package is loaded only by a run that uses it. */
async function createModel({ provider, id }: ModelChoice, apiKey: string): Promise<LanguageModelV3> {
  const fetch = await createFetch(provider.baseUrl).catch((error: unknown) => {
    throw new ModelFailure("unusable", `Cannot reach ${provider.id}: ${messageOf(error)}.`);
  });
  const access = { baseURL: provider.baseUrl, apiKey, fetch };
  switch (provider.api) {
    case "anthropic":
      return (await import("@ai-sdk/anthropic")).createAnthropic(access)(id);
    case "openai":
      return (await import("@ai-sdk/openai")).createOpenAI(access).responses(id);
    case "google":
      return (await import("@ai-sdk/google")).createGoogleGenerativeAI(access)(id);
    case "openai-compatible": {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({ ...access, name: "compatible", includeUsage: true })(id);
    }
  }
}

async function createConnection(choice: ModelChoice, apiKey: string): Promise<Connection> {
  return { model: await createModel(choice, apiKey), listing: await listingOf(choice) };
}

/** Creating a model builds its parsers, so agents share one connection for each model. */
const connections = new Map<string, Promise<Connection>>();

export function requireKey(provider: Provider): string {
  const apiKey = apiKeyOf(provider);
  if (apiKey !== undefined) return apiKey;
  throw new ModelFailure("key", `The provider ${provider.id} needs a key. Set ${provider.apiKeyEnv}.`);
}

export function connect(choice: ModelChoice): Promise<Connection> {
  const apiKey = requireKey(choice.provider);
  const key = JSON.stringify(choice);
  const connection = connections.get(key) ?? createConnection(choice, apiKey);
  connections.set(key, connection);
  return connection;
}

/** Loads what a first model call would otherwise wait for. For a spare worker, which has time. */
export async function preloadProviders(): Promise<void> {
  for (const api of MODEL_APIS) {
    const provider = { id: api, api, baseUrl: "http://localhost" };
    await createConnection({ provider, id: "none" }, "");
  }
  // The first use of this class loads Node's whole `fetch`.
  new Headers().keys();
}
