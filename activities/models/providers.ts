import type { LanguageModelV3, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { ModelApi, ModelChoice } from "../../protocol/setup/models.js";
import { ModelFailure } from "./failure.js";

interface Settings {
  effort?: string;
  /** Requests that share it are routed to the same prompt cache. */
  cacheKey: string;
}

interface Connection {
  model: LanguageModelV3;
  options: SharedV3ProviderOptions;
}

const EFFORTS: Record<ModelApi, string[]> = {
  anthropic: ["low", "medium", "high", "xhigh", "max"],
  openai: ["none", "minimal", "low", "medium", "high", "xhigh", "max"],
  google: ["minimal", "low", "medium", "high"],
  "openai-compatible": ["none", "minimal", "low", "medium", "high", "xhigh", "max"],
};

/** Each provider's package is loaded only by a run that uses it. */
async function connectTo(
  { provider, id }: ModelChoice,
  apiKey: string,
  { effort, cacheKey }: Settings,
): Promise<Connection> {
  // Its WebAssembly must be compiled after the worker has set V8's flags.
  const { createFetch } = await import("./transport.js");
  const access = { baseURL: provider.baseUrl, apiKey, fetch: createFetch() };
  switch (provider.api) {
    case "anthropic": {
      const { createAnthropic } = await import("@ai-sdk/anthropic");
      return { model: createAnthropic(access)(id), options: { anthropic: { effort } } };
    }
    case "openai": {
      const { createOpenAI } = await import("@ai-sdk/openai");
      // With nothing stored at the provider, the transcript alone is enough to continue from.
      const openai = { store: false, promptCacheKey: cacheKey, reasoningEffort: effort };
      return { model: createOpenAI(access).responses(id), options: { openai } };
    }
    case "google": {
      const { createGoogleGenerativeAI } = await import("@ai-sdk/google");
      const google = effort ? { thinkingConfig: { thinkingLevel: effort } } : {};
      return { model: createGoogleGenerativeAI(access)(id), options: { google } };
    }
    case "openai-compatible": {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      const model = createOpenAICompatible({ ...access, name: "compatible", includeUsage: true })(id);
      return { model, options: { compatible: { reasoningEffort: effort } } };
    }
  }
}

/** A model builds its parsers when it is made, so agents share one. */
const connections = new Map<string, Promise<Connection>>();

export async function connect(choice: ModelChoice, settings: Settings): Promise<Connection & { warning?: string }> {
  const { id, api, apiKeyEnv } = choice.provider;
  const apiKey = apiKeyEnv ? process.env[apiKeyEnv]?.trim() : "";
  if (apiKeyEnv && !apiKey) throw new ModelFailure("key", `The provider ${id} needs a key. Set ${apiKeyEnv}.`);
  const effort = EFFORTS[api].find((level) => level === settings.effort?.toLowerCase());
  const isIgnored = settings.effort !== undefined && effort === undefined;
  const key = JSON.stringify([choice, effort, settings.cacheKey]);
  const connection = connections.get(key) ?? connectTo(choice, apiKey ?? "", { ...settings, effort });
  connections.set(key, connection);
  return {
    ...(await connection),
    warning: isIgnored
      ? `The effort "${settings.effort}" has no effect: ${id} takes ${EFFORTS[api].join(", ")}.`
      : undefined,
  };
}
