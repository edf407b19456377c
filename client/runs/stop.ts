import { runningServer } from "../../engine/embedded/state.js";
import { loadEngineSettings } from "../../engine/settings.js";
import { workerOfCopy } from "../../engine/workers.js";
import { stopRun } from "../../project/control/stop.js";
import type { RunFolder } from "../../project/records/run-folder.js";

async function closeExecution(id: string): Promise<void> {
  const { settings } = loadEngineSettings();
  const address = settings.address ?? runningServer()?.address;
  if (address === undefined) return;
  const { terminateExecution } = await import("../../engine/requests.js");
  await terminateExecution(settings, address, id);
}

export function stopFolder(folder: RunFolder): Promise<void> {
  return stopRun(folder, async (id) => {
    if (!workerOfCopy(id === folder.runId ? folder : folder.runBeside(id))) await closeExecution(id);
  });
}
