export const MODEL_APIS = ["anthropic", "openai", "google", "openai-compatible"] as const;
export type ModelApi = (typeof MODEL_APIS)[number];

/** How to reach a provider. It names the variable that holds the key, and never holds the key. */
export interface Provider {
  id: string;
  api: ModelApi;
  baseUrl: string;
  apiKeyEnv?: string;
  /** In tokens. Set only if the config gives it. */
  contextWindow?: number;
  maxOutputTokens?: number;
  /** How long a request may go without any output of the model. */
  silenceMs?: number;
}

/** In US dollars for a million tokens. Cached tokens cost as much as other input unless they have a price. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

export interface ModelChoice {
  provider: Provider;
  id: string;
  /** Set only if the config gives a price. */
  price?: Price;
}

/** `acp/<name>` hands agents to a coding CLI. */
export const CLI_PROVIDER = "acp";

export function isCliModel(model: string | undefined): boolean {
  return model?.startsWith(`${CLI_PROVIDER}/`) ?? false;
}

export interface CliChoice {
  cli: string;
}

export const SEARCH_SERVICES = ["brave", "tavily", "searxng"] as const;

/** The service that `web_search` uses in place of the provider's own search. */
export interface SearchService {
  service: (typeof SEARCH_SERVICES)[number];
  url: string;
  apiKeyEnv?: string;
}

export interface ModelSetup {
  /** The run's model as `provider/id`, if there is one. */
  default?: string;
  /** The providers that are set up. */
  providers: Provider[];
  /** Only the coding CLIs' names. Their commands may hold secrets, so a worker reads those from the config. */
  clis?: string[];
  aliases: Record<string, string>;
  /** By `provider/id`. */
  prices?: Record<string, Price>;
  search?: SearchService;
  /** Every variable that may hold a provider's key. Commands do not inherit them. */
  keyVariables: string[];
}

export const HOW_TO_SET_A_MODEL =
  "To set one, export ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or STEP_API_KEY, " +
  "name a local one with STEPFLOW_MODEL=ollama/<id>, or a coding CLI with STEPFLOW_MODEL=acp/<name>.";

export const CLI_CANNOT_COMPACT =
  "A coding CLI keeps its own conversation, which stepflow cannot sum up. /clear begins a new one.";

/** The `anthropic-version` header of the requests that do not go through the provider's SDK package. */
export const ANTHROPIC_VERSION = "2023-06-01";
