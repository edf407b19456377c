import { rmSync } from "node:fs";
import { stepflowHome } from "../project/paths.js";
import { rememberProject } from "../project/records/projects.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { jsonFilesIn, readJson, writeJson } from "../project/system/files.js";
import { folderId } from "../project/system/folders.js";
import { identifySelf, isAlive, type ProcessIdentity } from "../project/system/processes.js";

export interface WorkerEntry extends ProcessIdentity {
  runId: string;
  /** The path of the run's records. */
  folder: string;
}

/** Lists this process among the user's workers, which keep the embedded server up. */
export async function registerWorker({ runId, path: folder, projectRoot }: RunFolder): Promise<void> {
  const self = identifySelf();
  // The run may have been created by an earlier release, or in another place.
  await rememberProject(projectRoot);
  await writeJson(stepflowHome("workers", `${runId}.${self.pid}.json`), {
    ...self,
    runId,
    folder,
  } satisfies WorkerEntry);
}

/**
 * Finds a live worker of a copy of this run in another folder. Copies share a workflow id and a task queue, so that
 * worker owns the execution for as long as it lives.
 */
export function workerOfCopy({ runId, path }: RunFolder): WorkerEntry | undefined {
  return listWorkers().find((worker) => worker.runId === runId && folderId(worker.folder) !== folderId(path));
}

/** Returns the live workers of all projects, and deletes the entries of dead ones. */
export function listWorkers(): WorkerEntry[] {
  return jsonFilesIn(stepflowHome("workers")).flatMap((path) => {
    const entry = readJson<WorkerEntry>(path);
    if (entry && isAlive(entry)) return [entry];
    rmSync(path, { force: true });
    return [];
  });
}
