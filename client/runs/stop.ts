import { stopRun } from "../../control/stop.js";
import { runningServer } from "../../engine/embedded/state.js";
import { loadEngineSettings } from "../../engine/settings.js";
import { workerOfCopy } from "../../engine/workers.js";
import type { RunFolder } from "../../project/records/run-folder.js";

async function cancelExecution(folder: RunFolder): Promise<void> {
  const { settings } = loadEngineSettings();
  const address = settings.address ?? runningServer()?.address;
  // A copy of the run has the same workflow id.
  if (address === undefined || workerOfCopy(folder)) return;
  const { withClient } = await import("../../engine/requests.js");
  const { closeExecution, planOf } = await import("../../engine/executions.js");
  await withClient({ settings, address, folder }, (client) =>
    closeExecution(client, planOf(folder, settings), { kind: "stopped" }),
  );
}

export function stopFolder(folder: RunFolder): Promise<void> {
  return stopRun(folder, cancelExecution);
}
