import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from "@temporalio/workflow";
import { HEARTBEAT_TIMEOUT_MS, type LocalActivities, type TaskActivities } from "../protocol/runs/activities.js";

/** Attempts are not capped: an outage uses them up, and each one only joins or continues the work. */
const retry = { initialInterval: "100ms", maximumInterval: "5s" } as const;

export const local = proxyLocalActivities<LocalActivities>({ startToCloseTimeout: "10m", retry });

/** `summary` is what Temporal's web UI shows for the activity. */
export function tasks(summary: string): TaskActivities {
  return proxyActivities<TaskActivities>({
    summary,
    startToCloseTimeout: "365d",
    heartbeatTimeout: HEARTBEAT_TIMEOUT_MS,
    cancellationType: ActivityCancellationType.TRY_CANCEL,
    retry,
  });
}
