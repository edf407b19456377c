import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from "@temporalio/workflow";
import { HEARTBEAT_TIMEOUT_MS, type LocalActivities, type TaskActivities } from "../protocol/runs/activities.js";
import { FORGED, isSigned } from "../protocol/runs/signing.js";
import type { TaskResult } from "../protocol/work/tasks.js";

/** Attempts are not capped: an outage uses them up, and each one only joins or continues the work. */
const retry = { initialInterval: "100ms", maximumInterval: "5s" } as const;

const unchecked = proxyLocalActivities<Record<string, (...args: unknown[]) => Promise<unknown>>>({
  startToCloseTimeout: "10m",
  retry,
});

/** On replay their results come from the history, to which another client's worker can have added. */
export const local = new Proxy({} as LocalActivities, {
  get:
    (_target, name: string) =>
    async (...args: unknown[]) => {
      const result = await unchecked[name]?.(...args);
      if (result === FORGED) throw new Error(`The engine's history has a result of ${name} that is not ours.`);
      return result;
    },
});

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
  return isSigned(result) ? result : perform(summary, call);
}
