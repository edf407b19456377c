import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { openRunContext } from "../activities/run-context.js";
import { createTaskActivities } from "../activities/task-activities.js";
import { runningTasksFor } from "../activities/tasks/running-tasks.js";
import { receiveAttempts } from "../engine/attempt-relay.js";
import { workerOfCopy } from "../engine/workers.js";
import { killJobs } from "../project/jobs.js";
import { ActivityWorkerRecords } from "../project/records/activity-worker-records.js";
import { DeletionDetector } from "../project/records/deletion-detector.js";
import { RecordsGoneError } from "../project/system/folders.js";
import type { Lifecycle } from "./lifecycle.js";

const CHECK_EVERY_MS = 250;

type Shutdown = "drain" | "interrupt";

/** Carries out the tasks that a fleet member passes on, for one revision of a run, until that is over or it is told to go. */
export async function serveTasks(lifecycle: Lifecycle): Promise<void> {
  const { folder, link } = lifecycle;
  const { revision } = folder.manifest();
  const deletion = new DeletionDetector(folder);
  let requested: Shutdown | undefined;
  const shutdown = (): Shutdown | undefined => {
    if (deletion.isGone()) throw new RecordsGoneError(folder.path);
    const now = folder.manifest();
    return now.ended ? "interrupt" : (requested ?? (now.paused || now.revision !== revision ? "drain" : undefined));
  };
  lifecycle.onTerminate = () => {
    requested ??= "drain";
  };
  // `resume` rewrites setup.json while it holds the run's lock, so the file is safe to read once a worker has that lock.
  if (shutdown() || !folder.worker() || workerOfCopy(folder)) return;

  const records = new ActivityWorkerRecords(folder);
  const run = openRunContext(records);
  const tasks = runningTasksFor(run);
  const lock = folder.activityWorkers.lockOf(randomUUID());
  lock.tryAcquire("worker", {
    onEvicted() {
      requested = "interrupt";
      void tasks.close(requested);
    },
  });
  process.on("exit", () => lock.release());
  lifecycle.onRecordsDeleted = () => tasks.close("interrupt");

  const receiver = receiveAttempts(link.parent, (attempt) => {
    if (shutdown()) throw new Error("This worker is leaving, so the task goes to another.");
    records.catchUp();
    return createTaskActivities(run, tasks, attempt);
  });
  Object.assign(link.handlers, receiver);
  await link.confirmAssignment();

  for (; !shutdown(); await sleep(CHECK_EVERY_MS)) records.catchUp();
  await tasks.close(shutdown() ?? "drain");
  // The workflow worker cannot reach what the run's commands have left running on this machine.
  if (shutdown() === "interrupt") await killJobs(folder.jobs());
}
