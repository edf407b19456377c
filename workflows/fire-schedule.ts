import { proxyActivities } from "@temporalio/workflow";
import type { ScheduleActivities } from "../protocol/schedules/schedule.js";
import { LONG_ACTIVITY } from "./activities.js";

/**
 * Started by a Temporal schedule. It has no payloads: the schedule is named by the workflow's id, and its files decide
 * whether it is due. So a stranger who starts this workflow causes no run.
 */
export function fireSchedule(): Promise<void> {
  return proxyActivities<ScheduleActivities>(LONG_ACTIVITY).fireIfDue();
}
