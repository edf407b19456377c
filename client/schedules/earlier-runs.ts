import { readCatalog } from "../../project/records/catalog.js";
import { readStatus } from "../../project/records/report.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { ScheduleFolder } from "../../project/schedules/store.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import type { Schedule } from "../../protocol/schedules/schedule.js";

interface EarlierRun {
  folder: RunFolder;
  status: RunStatus;
}

/** The schedule's runs, newest first. A removed schedule of the same name counts for as long as its run has a worker. */
export function earlierRuns({ name, cwd }: Schedule): EarlierRun[] {
  const own = new Set(new ScheduleFolder(name).log().runs);
  return readCatalog(cwd)
    .runs.filter(({ folder, manifest }) =>
      manifest.schedule === name ? own.has(folder.runId) || (!manifest.ended && folder.worker()) : false,
    )
    .map(({ folder }) => ({ folder, status: readStatus(folder) }));
}

/** The run or the file that the schedule's next run is compared with. */
export function baselineOf(schedule: Schedule): string | undefined {
  const given = schedule.options["baseline"] as string | undefined;
  return earlierRuns(schedule).find(({ status }) => status === "completed")?.folder.runId ?? given;
}
