export const MODEL_APIS = ["anthropic", "openai", "google", "openai-compatible"] as const;
export type ModelApi = (typeof MODEL_APIS)[number];

/** How to reach a provider. It names the variable that holds the key, and never holds the key. */
export interface Provider {
  id: string;
  api: ModelApi;
  baseUrl: string;
  apiKeyEnv?: string;
  /** In tokens, where the config gives it. */
  contextWindow?: number;
}

export interface ModelChoice {
  provider: Provider;
  id: string;
}

export interface ModelSetup {
  /** The run's model as `provider/id`, if there is one. */
  default?: string;
  /** The providers that are set up. */
  providers: Provider[];
  aliases: Record<string, string>;
  /** Every variable that may hold a provider's key. Commands do not inherit them. */
  keyVariables: string[];
}

export const HOW_TO_SET_A_MODEL =
  "To set one, export ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or STEP_API_KEY, " +
  "or name a local one with STEPFLOW_MODEL=ollama/<id>.";
