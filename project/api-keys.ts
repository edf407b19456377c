import type { Provider } from "../protocol/setup/models.js";

/** The provider's key from the environment. It is empty if the provider needs none, and `undefined` if it is missing. */
export function apiKeyOf({ apiKeyEnv }: Pick<Provider, "apiKeyEnv">): string | undefined {
  return apiKeyEnv ? process.env[apiKeyEnv]?.trim() || undefined : "";
}
