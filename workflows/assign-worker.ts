import { proxyActivities } from "@temporalio/workflow";
import type { AssignWorkerActivities } from "../protocol/runs/activities.js";
import { LONG_ACTIVITY } from "./activities.js";

/**
 * Runs on a fleet's shared task queue. If the machine that took the run dies, Temporal's retry gives it to another. It has
 * no payloads, since any member may run it, whatever its key: the run's id is the start of the workflow's.
 */
export function assignWorker(): Promise<void> {
  return proxyActivities<AssignWorkerActivities>(LONG_ACTIVITY).runWorkflowWorker();
}
