import { defaultModels } from "../../agents/providers.js";
import { CLAUDE_FAMILIES } from "../../protocol/setup/model-names.js";
import type { ModelSetup } from "../../protocol/setup/models.js";

/** The models that stepflow can name, each with its short names: the one in use, aliases and the providers' defaults. */
export function knownModels({ default: own, aliases, providers }: ModelSetup): Map<string, string[]> {
  const families = providers.some(({ id }) => id === "anthropic") ? Object.fromEntries(CLAUDE_FAMILIES) : {};
  const named = Object.entries({ ...families, ...aliases });
  const models = [own ?? [], named.map(([, model]) => model), defaultModels(providers, process.env)].flat();
  return new Map(models.map((model) => [model, named.flatMap(([name, other]) => (other === model ? name : []))]));
}
