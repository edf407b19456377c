import { endServer, engineLock, runningServer } from "../engine/embedded/state.js";
import { listWorkers } from "../engine/workers.js";
import { endProcess } from "../project/system/processes.js";
import type { Notify } from "../protocol/notices.js";
import type { Fleet } from "../protocol/runs/run.js";

const WORKER_GRACE_MS = 3000;

export interface EngineStatus {
  /** The embedded server, if it runs. */
  server: { pid: number; address: string; uiUrl: string } | null;
  workers: { runId: string; pid: number }[];
}

export function engineStatus(): EngineStatus {
  const server = runningServer();
  return {
    server: server ? { pid: server.pid, address: server.address, uiUrl: server.uiUrl } : null,
    workers: listWorkers().map(({ runId, pid }) => ({ runId, pid })),
  };
}

/** Makes sure that an engine is up. `cluster` is its address if it is not the embedded one. */
export async function prepareEngine(
  notify: Notify,
): Promise<{ namespace: string; cluster: string | null; fleet?: Fleet }> {
  const [{ loadEngineSettings }, { ensureEngine, fleetOf }] = await Promise.all([
    import("../engine/settings.js"),
    import("../engine/engine.js"),
  ]);
  const { settings, warnings } = loadEngineSettings();
  for (const text of warnings) notify({ kind: "warning", text });
  await ensureEngine(settings, notify);
  return { namespace: settings.namespace, cluster: settings.address, fleet: await fleetOf(settings) };
}

/** Stops the embedded server, and first the workers, which would start it again. Gives the runs that this interrupts. */
export async function stopEngine(): Promise<string[]> {
  const workers = listWorkers();
  await Promise.all(workers.map((worker) => endProcess(worker, WORKER_GRACE_MS)));
  await engineLock().hold(endServer);
  return workers.map(({ runId }) => runId);
}
