import type { Config } from "../project/config/config.js";
import { UsageError } from "../protocol/errors.js";
import { claudeFamily, splitModelName } from "../protocol/setup/model-names.js";
import { CLI_PROVIDER, type ModelApi, type ModelSetup, type Price, type Provider } from "../protocol/setup/models.js";
import { cliNames, findCli } from "./clis.js";

type Environment = Readonly<Record<string, string | undefined>>;

interface KnownProvider {
  api: ModelApi;
  baseUrl: string;
  /** The first of these variables that is set holds the API key. If the list is empty, the provider needs no key. */
  keyVariables: string[];
  /** Used when no model is named and this provider's key is set. */
  defaultModel?: string;
  limits?: Pick<Provider, "contextWindow" | "maxOutputTokens" | "silenceMs">;
}

/** Appends the API version if it is missing, as it is in variables such as ANTHROPIC_BASE_URL. */
function withVersion(address: string, version: string): string {
  const base = address.replace(/\/+$/, "");
  return /\/v\d\w*$/.test(base) ? base : `${base}/${version}`;
}

function ollamaAddress(host: string): string {
  if (host.includes("://")) return host;
  return /:\d+$/.test(host) ? `http://${host}` : `http://${host}:11434`;
}

/** When no model is named, the first of these providers that has a key is used. */
function knownProviders(env: Environment): Record<string, KnownProvider> {
  return {
    anthropic: {
      api: "anthropic",
      baseUrl: withVersion(env["ANTHROPIC_BASE_URL"] || "https://api.anthropic.com", "v1"),
      keyVariables: ["ANTHROPIC_API_KEY"],
      defaultModel: "claude-sonnet-5-5",
    },
    openai: {
      api: "openai",
      baseUrl: env["OPENAI_BASE_URL"] || "https://api.openai.com/v1",
      keyVariables: ["OPENAI_API_KEY"],
      defaultModel: "gpt-5.6",
    },
    google: {
      api: "google",
      baseUrl: withVersion(env["GOOGLE_GEMINI_BASE_URL"] || "https://generativelanguage.googleapis.com", "v1beta"),
      keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
      defaultModel: "gemini-3.8-flash",
    },
    ollama: {
      api: "openai-compatible",
      baseUrl: withVersion(ollamaAddress(env["OLLAMA_HOST"] || "127.0.0.1"), "v1"),
      keyVariables: [],
    },
    step: {
      api: "openai-compatible",
      baseUrl: env["STEP_BASE_URL"] || "https://api.stepfun.com/step_plan/v1",
      keyVariables: ["STEP_API_KEY"],
      defaultModel: env["STEP_MODEL"] || "step-3.7-flash",
    },
  };
}

function allProviders(config: Config, env: Environment): Map<string, KnownProvider> {
  const providers = new Map(Object.entries(knownProviders(env)));
  for (const [id, table] of Object.entries(config.providers)) {
    const known = providers.get(id);
    const baseUrl = table.base_url ?? known?.baseUrl;
    if (baseUrl === undefined) throw new UsageError(`[providers.${id}] in config.toml needs a base_url.`);
    const api = table.api ?? known?.api ?? "openai-compatible";
    providers.set(id, {
      api,
      baseUrl:
        api === "anthropic" ? withVersion(baseUrl, "v1") : api === "google" ? withVersion(baseUrl, "v1beta") : baseUrl,
      keyVariables: table.api_key_env ? [table.api_key_env] : (known?.keyVariables ?? []),
      limits: {
        contextWindow: table.context_window,
        maxOutputTokens: table.max_output_tokens,
        silenceMs: table.silence_timeout_secs && table.silence_timeout_secs * 1000,
      },
    });
  }
  return providers;
}

function checkModel(name: string, all: Map<string, KnownProvider>, ready: Provider[]): void {
  const provider = splitModelName(name)?.provider ?? "";
  const known = all.get(provider);
  if (!known) {
    throw new UsageError(
      `"${name}" is not a model that stepflow knows how to reach. Write it as provider/id, with one of ` +
        `${[...all.keys(), CLI_PROVIDER].join(", ")}, or add a [providers.<id>] table to ~/.stepcode/config.toml.`,
    );
  }
  if (!/^https?:\/\//i.test(known.baseUrl)) {
    throw new UsageError(
      `The address of ${provider}, ${known.baseUrl}, must start with http:// or https://. Correct its BASE_URL variable.`,
    );
  }
  if (!ready.some(({ id }) => id === provider)) {
    throw new UsageError(`The model ${name} needs a key. Set ${known.keyVariables[0]}.`);
  }
}

const SEARCH_DEFAULTS = {
  brave: { url: "https://api.search.brave.com/res/v1/web/search", apiKeyEnv: "BRAVE_API_KEY" },
  tavily: { url: "https://api.tavily.com/search", apiKeyEnv: "TAVILY_API_KEY" },
  searxng: { url: "", apiKeyEnv: undefined },
};

function searchServiceOf({ web_search: table }: Config): ModelSetup["search"] {
  if (!table) return undefined;
  const { url, apiKeyEnv } = SEARCH_DEFAULTS[table.service];
  return { service: table.service, url: table.url ?? url, apiKeyEnv: table.api_key_env ?? apiKeyEnv };
}

function pricesOf({ prices }: Config): Record<string, Price> {
  return Object.fromEntries(
    Object.entries(prices).map(([model, { cache_read: cacheRead, cache_write: cacheWrite, ...price }]) => [
      model,
      { ...price, cacheRead, cacheWrite },
    ]),
  );
}

/** The default model of each of these providers that has one. */
export function defaultModels(providers: Provider[], env: Environment): string[] {
  const known = knownProviders(env);
  return providers.flatMap(({ id }) => (known[id]?.defaultModel ? `${id}/${known[id].defaultModel}` : []));
}

/**
 * Finds the usable providers and the run's model: `requested`, else STEPFLOW_MODEL, else the config's, else the default
 * of the first provider with a key.
 */
export function setUpModels(config: Config, env: Environment, requested?: string): ModelSetup {
  const all = allProviders(config, env);
  const providers = [...all].flatMap(([id, { api, baseUrl, keyVariables, limits }]): Provider[] => {
    const apiKeyEnv = keyVariables.find((name) => env[name]);
    return apiKeyEnv || keyVariables.length === 0 ? [{ id, api, baseUrl, apiKeyEnv, ...limits }] : [];
  });
  const { default: configured, ...aliases } = config.models;
  const [firstWithKey] = defaultModels(providers, env);
  const named = requested || env["STEPFLOW_MODEL"] || configured || firstWithKey;
  const model = named && (Object.hasOwn(aliases, named) ? aliases[named] : (claudeFamily(named) ?? named));
  const parts = splitModelName(model ?? "");
  if (parts?.provider === CLI_PROVIDER) findCli(config, parts.id);
  else if (model !== undefined) checkModel(model, all, providers);
  const keyVariables = [...Object.values(knownProviders(env)), ...all.values()].flatMap((known) => known.keyVariables);
  const search = searchServiceOf(config);
  return {
    default: model,
    providers,
    clis: cliNames(config),
    aliases,
    prices: pricesOf(config),
    search,
    keyVariables: [...new Set([...keyVariables, search?.apiKeyEnv ?? [], config.notify?.webhook_env ?? []].flat())],
  };
}
