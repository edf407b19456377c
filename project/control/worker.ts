import { packagePath, stepflowHome } from "../paths.js";
import type { RunFolder } from "../records/run-folder.js";
import { hasExited, spawnDetached } from "../system/processes.js";
import { waitUntil } from "../system/wait.js";

/** Starts the run's worker unless it has one. It inherits this environment, which is how keys reach it. */
export async function ensureWorker(folder: RunFolder): Promise<void> {
  if (folder.lock.holder()) return;
  const child = await spawnDetached(process.execPath, [packagePath("dist", "worker", "main.js"), folder.path], {
    log: folder.file("workerLog"),
    cwd: folder.projectRoot,
    env: { ...process.env, STEPFLOW_HOME: stepflowHome() },
  });
  await waitUntil(() => hasExited(child) || folder.worker() !== undefined);
}
