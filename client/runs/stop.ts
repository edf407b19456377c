import { runningServer } from "../../engine/embedded/state.js";
import { loadEngineSettings } from "../../engine/settings.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { RunWriter } from "../../project/records/run-writer.js";
import { endProcess } from "../../project/system/processes.js";

async function closeExecution(runId: string): Promise<void> {
  const { settings } = loadEngineSettings();
  const address = settings.address ?? runningServer()?.address;
  if (address === undefined) return;
  const { terminateExecution } = await import("../../engine/terminate.js");
  await terminateExecution(settings, address, runId);
}

/**
 * Ends a run and every process of it. It asks nothing of the worker or the engine, so it works when they are frozen or
 * gone. Killing the worker loses nothing, since a crash must not either.
 */
export async function stopRun(folder: RunFolder): Promise<void> {
  if (folder.manifest().ended) return;
  await folder.lock.hold(
    async () => {
      await RunWriter.once(folder, (writer) => writer.end({ kind: "stopped" }));
      // An execution that is left open has no worker, and the next pass replaces it.
      await closeExecution(folder.runId).catch(() => undefined);
    },
    async (holder) => {
      if (holder.purpose === "worker") await endProcess(holder, 0);
    },
  );
}
