import { endServer, engineLock, runningServer } from "../engine/embedded/state.js";
import { listWorkers } from "../engine/workers.js";
import { askHost, endHost, serverHooks } from "../host/client.js";
import { endDashboard } from "../host/dashboard/record.js";
import { currentEnvironment } from "../host/environment.js";
import { runningHost } from "../host/record.js";
import { projectRoot } from "../project/paths.js";
import { endScheduleWorkers } from "../project/schedules/service-record.js";
import { endProcess } from "../project/system/processes.js";
import type { Notify } from "../protocol/notices.js";
import type { Fleet } from "../protocol/runs/run.js";

const WORKER_GRACE_MS = 3000;
const STOP_ROUNDS = 3;

export interface EngineStatus {
  /** The embedded server, if it runs. */
  server: { pid: number; address: string; uiUrl: string } | null;
  host: { pid: number } | null;
  /** The host's spare is not listed. */
  workers: { runId: string; pid: number }[];
}

export function engineStatus(): EngineStatus {
  const [server, host] = [runningServer(), runningHost()];
  return {
    server: server ? { pid: server.pid, address: server.address, uiUrl: server.uiUrl } : null,
    host: host ? { pid: host.pid } : null,
    workers: listWorkers().map(({ runId, pid }) => ({ runId, pid })),
  };
}

/** Makes sure that an engine is up, and has the host load a worker meanwhile. `cluster` is the address of an external engine. */
export async function prepareEngine(notify: Notify): Promise<{ cluster: string | null; fleet?: Fleet }> {
  const [{ loadEngineSettings }, { ensureEngine, fleetOf }] = await Promise.all([
    import("../engine/settings.js"),
    import("../engine/engine.js"),
  ]);
  const { settings, warnings } = loadEngineSettings();
  for (const text of warnings) notify({ kind: "warning", text });
  const fleet = await fleetOf(settings);
  if (!fleet) await askHost((host) => host.prepare(currentEnvironment(projectRoot(process.cwd()))));
  await ensureEngine(settings, serverHooks(notify));
  return { cluster: settings.address, fleet };
}

/** Stops the host, the dashboard, the workers and the embedded server. Returns the runs that this interrupts. */
export async function stopEngine(): Promise<string[]> {
  const interrupted = new Set<string>();
  // The host revives workers, and a worker starts the host again, so the first round may leave some behind.
  for (let round = 0; round < STOP_ROUNDS; round++) {
    await endScheduleWorkers();
    await Promise.all([endHost(), endDashboard()]);
    const workers = listWorkers();
    for (const { runId } of workers) interrupted.add(runId);
    await Promise.all(workers.map((worker) => endProcess(worker, WORKER_GRACE_MS)));
  }
  await engineLock().hold(endServer);
  return [...interrupted];
}
