import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from "@temporalio/workflow";
import { HEARTBEAT_TIMEOUT_MS, type LocalActivities, type TaskActivities } from "../protocol/runs/activities.js";
import { isGenuine } from "../protocol/runs/signing.js";
import type { TaskResult } from "../protocol/work/tasks.js";

/** Attempts are not capped: an outage uses them up, and each one only joins or continues the work. */
const retry = { initialInterval: "100ms", maximumInterval: "5s" } as const;

export const local = proxyLocalActivities<LocalActivities>({ startToCloseTimeout: "10m", retry });

/** Runs a task's activity until one of our own workers has answered. Temporal's web UI shows `summary` for it. */
export async function perform(
  summary: string,
  call: (activities: TaskActivities) => Promise<TaskResult>,
): Promise<TaskResult> {
  const activities = proxyActivities<TaskActivities>({
    summary,
    startToCloseTimeout: "365d",
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    cancellationType: ActivityCancellationType.TRY_CANCEL,
    retry,
  });
  const result = await call(activities);
  return isGenuine(result) ? result : perform(summary, call);
}
