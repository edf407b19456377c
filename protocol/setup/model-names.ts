import { CLI_PROVIDER, type CliChoice, type ModelChoice, type ModelSetup } from "./models.js";

/** An id may hold slashes of its own, as in `router/vendor/model`. */
export function splitModelName(name: string): { provider: string; id: string } | undefined {
  const [, provider, id] = /^([^/]+)\/(.+)$/.exec(name) ?? [];
  return provider && id ? { provider, id } : undefined;
}

/** Scripts and roles written for other tools leave the provider out. */
function qualify(name: string): string {
  if (name.startsWith("claude-")) return `anthropic/${name}`;
  if (name.startsWith("gemini-")) return `google/${name}`;
  return name.startsWith("gpt-") ? `openai/${name}` : name;
}

export const CLAUDE_FAMILIES = new Map([
  ["haiku", "anthropic/claude-haiku-5-5"],
  ["sonnet", "anthropic/claude-sonnet-5-5"],
  ["opus", "anthropic/claude-opus-5-5"],
]);

/** The newest model of the family that Claude Code means by `name`. */
export function claudeFamily(name: string): string | undefined {
  return CLAUDE_FAMILIES.get(name.toLowerCase());
}

/**
 * Resolves `haiku`, `sonnet` or `opus` only if the run already uses Claude, so that a role cannot send code to
 * Anthropic from a run on another provider.
 */
function familyInRun({ default: own = "" }: ModelSetup, name: string): string | undefined {
  const newest = own.startsWith("anthropic/claude-") ? claudeFamily(name) : undefined;
  return newest && own.includes(name.toLowerCase()) ? own : newest;
}

function lookUp(setup: ModelSetup, name = ""): ModelChoice | CliChoice | undefined {
  const parts = splitModelName(name);
  if (parts?.provider === CLI_PROVIDER) return setup.clis?.includes(parts.id) ? { cli: parts.id } : undefined;
  const provider = setup.providers.find(({ id }) => id === parts?.provider);
  return provider && parts && { provider, id: parts.id, price: setup.prices?.[name] };
}

/** The model that a call or role asks for, or else the run's model. `choice` is unset if the run has no model. */
export function resolveModel(
  setup: ModelSetup,
  named?: string,
): { choice?: ModelChoice | CliChoice; warning?: string } {
  // Claude Code's `[1m]` asks for a long context window, and is no part of the model's id.
  const requested = named?.replace(/\[1m\]$/i, "");
  const fallback = lookUp(setup, setup.default);
  const ownNames = ["inherit", "default", splitModelName(setup.default ?? "")?.id];
  if (requested === undefined || ownNames.includes(requested)) return { choice: fallback };
  const alias = Object.entries(setup.aliases).find(([name]) => name.toLowerCase() === requested.toLowerCase());
  const choice = lookUp(setup, alias?.[1] ?? familyInRun(setup, requested) ?? qualify(requested));
  if (choice) return { choice };
  return {
    choice: fallback,
    warning:
      `The model "${requested}" is not set up, so ${setup.default ?? "the run's model"} stands in for it. ` +
      `To choose another, put "${requested}" = "provider/id" under [models] in config.toml.`,
  };
}
