import { BatchApi } from "../../project/batches/api.js";
import type { Provider } from "../../protocol/setup/models.js";
import { classifyFailure, ModelFailure } from "../models/failure.js";
import { answeredKey } from "../models/model.js";
import { requireKey } from "../models/providers.js";
import type { RunContext } from "../run-context.js";

/** One provider's batches, as a run reaches them. */
export interface BatchAccess {
  run: RunContext;
  provider: Provider;
  api: BatchApi;
}

export function accessTo(run: RunContext, id: string): BatchAccess {
  const provider = run.setup.models.providers.find((known) => known.id === id);
  if (!provider) throw new ModelFailure("key", `The provider ${id} has this run's batches, and is no longer set up.`);
  return { run, provider, api: new BatchApi(provider, requireKey(provider)) };
}

export function failureOf(error: unknown, { run, provider }: BatchAccess): ModelFailure {
  const hasAnswered =
    run.writer.hasEmitted(answeredKey(provider)) ||
    run.folder.batches.batches().some((batch) => batch.provider === provider.id && batch.id !== undefined);
  return classifyFailure(error, { provider, id: "batches" }, hasAnswered);
}
