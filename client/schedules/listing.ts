import { readSchedules, type ScheduleStatus } from "../../project/schedules/status.js";
import { ScheduleFolder } from "../../project/schedules/store.js";
import { UsageError } from "../../protocol/errors.js";

export { readSchedules, type ScheduleStatus };

export function findSchedule(name: string): ScheduleStatus {
  new ScheduleFolder(name).required();
  const { schedules, problems } = readSchedules();
  const found = schedules.find((schedule) => schedule.name === name);
  if (found) return found;
  throw new UsageError(problems.join("\n"));
}
