import { runningServer } from "../engine/embedded/state.js";
import type { Closing } from "../engine/executions.js";
import { planOf } from "../engine/plan.js";
import { workerOfCopy } from "../engine/workers.js";
import type { RunFolder } from "../project/records/run-folder.js";

/** Makes Temporal show a run as cancelled or failed, when its workflow could not. It does nothing if the engine is down. */
export async function closeExecutionOf(folder: RunFolder, closing: Closing): Promise<void> {
  const { settings } = (await import("../engine/settings.js")).loadEngineSettings();
  const address = settings.address ?? runningServer()?.address;
  // A copy of the run has the same workflow id.
  if (address === undefined || workerOfCopy(folder)) return;
  const { withClient } = await import("../engine/requests.js");
  const { closeExecution } = await import("../engine/executions.js");
  await withClient({ settings, address, folder }, (client) =>
    closeExecution(client, planOf(folder, settings), closing),
  );
}
