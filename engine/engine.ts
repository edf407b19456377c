import { digest } from "../protocol/digest.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Fleet } from "../protocol/runs/run.js";
import { ensureServer, type ServerHooks } from "./embedded/server.js";
import { probe } from "./ports.js";
import type { EngineSettings } from "./settings.js";
import { loadSigningKey } from "./signing-key.js";

/** The fleet that serves new runs, if the settings name one. */
export async function fleetOf({ address, task_queue: queue }: EngineSettings): Promise<Fleet | undefined> {
  return address === null || queue === null ? undefined : { queue, keyId: digest(`id of ${await loadSigningKey()}`) };
}

/** Returns the address of the configured cluster, or else of the embedded server, which it starts if necessary. */
export async function ensureEngine(settings: EngineSettings, hooks: ServerHooks): Promise<string> {
  const { address } = settings;
  if (address === null) return (await ensureServer(settings, hooks)).address;
  await probe(address).catch((error: unknown) => {
    throw new UsageError(
      `Cannot reach Temporal at ${address} (${messageOf(error)}). Start it, or use the embedded engine by removing ` +
        "TEMPORAL_ADDRESS from the environment and `address` from your temporal.yaml.",
    );
  });
  return address;
}
