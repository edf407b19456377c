import { statSync } from "node:fs";
import { basename } from "node:path";
import { recordsIn } from "../../client/history/scope.js";
import { type Catalog, EITHER, whyUnreadable } from "../../project/records/catalog.js";
import { projectKey } from "../../project/records/projects.js";
import { folderIsGone } from "../../project/schedules/firings.js";
import { readSchedules } from "../../project/schedules/status.js";
import { isFolder } from "../../project/system/files.js";
import { isAtWork } from "../../protocol/runs/status.js";
import { describeTiming } from "../../protocol/schedules/timing.js";
import type { Overview, RunRow, ScheduleRow } from "../api.js";
import { RunReader } from "../views/run-reader.js";
import { listProjects } from "./projects.js";
import { Recent } from "./recent.js";

type Entry = Catalog["runs"][number];

const FIRINGS_SHOWN = 10;

/** Differs whenever the row of a run that has no worker could. */
function stampOf({ folder, manifest }: Entry): string {
  const [events, controls] = (["events", "controls"] as const).map((name) =>
    statSync(folder.file(name), { throwIfNoEntry: false }),
  );
  return JSON.stringify([manifest, events?.size, controls?.mtimeMs]);
}

function scheduleRows(problems: string[]): ScheduleRow[] {
  const { schedules, problems: own } = readSchedules();
  problems.push(...own);
  return schedules.map(({ project, timing, firings, script, cause, ...rest }) => ({
    ...rest,
    project: projectKey(project),
    projectName: basename(project),
    script: basename(script),
    cause: isFolder(project) ? cause : folderIsGone(project),
    timing: describeTiming(timing),
    firings: firings.slice(0, FIRINGS_SHOWN),
  }));
}

/** Lists the runs, sessions and schedules of all projects. A run that stands still is read only once. */
export class OverviewReader {
  private readonly readers = new Recent<RunReader>();
  private readonly still = new Recent<{ stamp?: string; row?: RunRow }>();
  private reading: Promise<Overview> | undefined;

  /** Pages that ask at the same time share one reading. */
  read(): Promise<Overview> {
    this.reading ??= this.readAll().finally(() => {
      this.reading = undefined;
    });
    return this.reading;
  }

  private async readAll(): Promise<Overview> {
    const problems: string[] = [];
    const projects = listProjects((text) => problems.push(text));
    const names = new Map(projects.map(({ key, name }) => [key, name]));
    const runs: RunRow[] = [];
    for (const entry of recordsIn(
      projects.map(({ root }) => root),
      EITHER,
      problems,
    )) {
      try {
        const row = await this.rowOf(entry);
        runs.push({ ...row, projectName: names.get(row.project) ?? row.projectName });
      } catch (error) {
        problems.push(whyUnreadable(entry.folder.path, error));
      }
    }
    return { projects, runs, schedules: scheduleRows(problems), problems };
  }

  private async rowOf(entry: Entry): Promise<RunRow> {
    const { folder, manifest, at } = entry;
    if (!manifest.ended && folder.lock.holder())
      return this.readers.get(folder.path, () => new RunReader(folder)).row(at);
    const [known, stamp] = [this.still.get(folder.path, () => ({})), stampOf(entry)];
    if (known.row && known.stamp === stamp) return known.row;
    const row = await new RunReader(folder).row(at);
    // A worker may have taken the run meanwhile.
    if (!isAtWork(row.status)) Object.assign(known, { stamp, row });
    return row;
  }
}
