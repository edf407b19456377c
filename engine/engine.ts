import { messageOf, UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import { ensureServer } from "./embedded/server.js";
import { probe } from "./ports.js";
import type { EngineSettings } from "./settings.js";

/** The address of a Temporal server that is up: the configured cluster, or else the embedded one, started if need be. */
export async function ensureEngine(settings: EngineSettings, notify: Notify): Promise<string> {
  const { address } = settings;
  if (address === null) return (await ensureServer(settings, notify)).address;
  await probe(address).catch((error: unknown) => {
    throw new UsageError(
      `Cannot reach Temporal at ${address} (${messageOf(error)}). Start it, or use the embedded engine by removing ` +
        "TEMPORAL_ADDRESS from the environment and `address` from your temporal.yaml.",
    );
  });
  return address;
}
