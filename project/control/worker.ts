import type { ChildProcess } from "node:child_process";
import { packagePath, stepflowHome } from "../paths.js";
import type { RunFolder } from "../records/run-folder.js";
import { hasExited, spawnDetached } from "../system/processes.js";
import { waitUntil } from "../system/wait.js";

/** In a fleet, one lead runs a run's workflow and writes its records, and a hand on each machine carries out its tasks. */
export type FleetRole = "lead" | "hand";

/** How long a fleet may take to notice a run. */
export const FLEET_DELAY_MS = 3000;

/** It inherits this environment, which is how keys reach it. One with a `role` dies with this process. */
export function spawnWorker(folder: RunFolder, role?: FleetRole): Promise<ChildProcess> {
  return spawnDetached(process.execPath, [packagePath("dist", "worker", "main.js"), folder.path, role ?? ""], {
    log: folder.file("workerLog"),
    cwd: folder.projectRoot,
    env: { ...process.env, STEPFLOW_HOME: stepflowHome() },
    hasInputPipe: role !== undefined,
  });
}

/** Starts the run's worker unless it has one, or a fleet serves it. */
export async function ensureWorker(folder: RunFolder): Promise<void> {
  if (folder.lock.holder()) return;
  const isServed = (): boolean => folder.worker() !== undefined;
  if (folder.fleet()) {
    await waitUntil(isServed, FLEET_DELAY_MS);
  } else {
    const child = await spawnWorker(folder);
    await waitUntil(() => hasExited(child) || isServed());
  }
}
