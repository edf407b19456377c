import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from "@temporalio/workflow";
import {
  fromWire,
  HEARTBEAT_TIMEOUT_MS,
  type LocalActivities,
  type TaskActivities,
  type WireTaskResult,
} from "../protocol/runs/activities.js";
import { FORGED, isSigned } from "../protocol/runs/signing.js";
import type { TaskResult } from "../protocol/work/tasks.js";

/** Attempts are not capped: an outage would use them up, and each one only continues the same work. */
const retry = { initialInterval: "100ms", maximumInterval: "5s" } as const;

/** For an activity that may run for days, and is retried as soon as its heartbeats stop. */
export const LONG_ACTIVITY = { startToCloseTimeout: "365d", heartbeatTimeout: HEARTBEAT_TIMEOUT_MS, retry } as const;

const unchecked = proxyLocalActivities<Record<string, (...args: unknown[]) => Promise<unknown>>>({
  startToCloseTimeout: "10m",
  retry,
});

/** The local activities. On replay their results come from the history, which a stranger's worker may have added to. */
export const local = new Proxy({} as LocalActivities, {
  get:
    (_target, name: string) =>
    async (...args: unknown[]) => {
      const result = await unchecked[name]?.(...args);
      if (result === FORGED) throw new Error(`The engine's history has a result of ${name} that is not ours.`);
      return result;
    },
});

/** Runs a task's activity, again if its result is not signed with our key. Temporal's web UI shows `summary` for it. */
export async function runTaskActivity(
  options: { summary: string; taskQueue?: string },
  call: (activities: TaskActivities) => Promise<WireTaskResult>,
): Promise<TaskResult> {
  const cancellationType = ActivityCancellationType.TRY_CANCEL;
  const result = await call(proxyActivities<TaskActivities>({ ...LONG_ACTIVITY, ...options, cancellationType }));
  return isSigned(result) ? fromWire(result) : runTaskActivity(options, call);
}
