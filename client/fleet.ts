import { fleetOf } from "../engine/engine.js";
import { loadEngineSettings } from "../engine/settings.js";
import { projectRoot, stepflowHome } from "../project/paths.js";
import { UsageError } from "../protocol/errors.js";
import type { Notify } from "../protocol/notices.js";
import { prepareEngine } from "./engine.js";

/** Serves the project's runs on the shared task queue until `signal` is aborted. */
export async function joinFleet(cwd: string, notify: Notify, signal: AbortSignal): Promise<void> {
  const { settings } = loadEngineSettings();
  const fleet = await fleetOf(settings);
  if (!fleet || settings.address === null) {
    throw new UsageError(
      `A worker needs a Temporal cluster and a queue to share: set \`address\` and \`task_queue\` in ${stepflowHome("temporal.yaml")}. Without them, each run starts a worker of its own.`,
    );
  }
  await prepareEngine(notify);
  const { serveFleet } = await import("../fleet/serve.js");
  await serveFleet({ root: projectRoot(cwd), fleet, settings, address: settings.address, notify }, signal);
}
