import { setTimeout as sleep } from "node:timers/promises";
import { killProcesses, rememberDeletedJobs } from "../project/jobs.js";
import { RunFolder } from "../project/records/run-folder.js";

/** The engine may be down, so what this worker asks of it is not waited for longer. */
const PATIENCE_MS = 5000;

let endWork: (() => Promise<void>) | undefined;

/** Says how this process ends the work that it has in hand. */
export function onRecordsDeleted(end: () => Promise<void>): void {
  endWork = end;
}

/** Ends a run's work and processes on this host. With its records deleted, no later command could find them. */
export async function endDeletedRun(path: string): Promise<void> {
  const folder = new RunFolder(path);
  const kill = (): Promise<void> => {
    rememberDeletedJobs(folder.file("jobs"));
    return killProcesses(folder.jobs());
  };
  await Promise.allSettled([kill(), Promise.race([endWork?.(), sleep(PATIENCE_MS)])]);
  // A task may have been starting a process at the first look.
  await kill();
}
