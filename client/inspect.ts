import { existsSync } from "node:fs";
import type { JobFolder } from "../project/jobs.js";
import { displayPath } from "../project/paths.js";
import { type Catalog, EITHER, findRun, readCatalog, readOrReport } from "../project/records/catalog.js";
import { readProgress, readReport, readStatus } from "../project/records/report.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { UsageError } from "../protocol/errors.js";
import type { RunHeader, TaskDetails } from "../protocol/runs/listings.js";
import type { TaskProgress } from "../protocol/runs/progress.js";
import type { RunReport } from "../protocol/runs/run.js";
import { hasReturned } from "../protocol/runs/status.js";
import { shortId } from "../protocol/work/tasks.js";
import { sumUsage, type Usage } from "../protocol/work/usage.js";
import { TranscriptFeed } from "./transcript-feed.js";

const OUTPUT_CHARS = 20_000;

export function listingOf({ folder, manifest }: Catalog["runs"][number]): RunHeader {
  const { runId, name, rehearsal, createdAt, ended } = manifest;
  return { runId, name, status: readStatus(folder), rehearsal, createdAt, endedAt: ended?.at ?? null };
}

/** The project's runs, newest first, and why any others cannot be opened. */
export function listRuns(cwd: string): { runs: RunHeader[]; problems: string[] } {
  const { runs, problems } = readCatalog(cwd);
  const listed = runs.flatMap((run) => readOrReport(run.folder.path, problems, () => [listingOf(run)]) ?? []);
  return { runs: listed, problems };
}

export interface RunDetails {
  model?: string;
  rehearsal: boolean;
  tasks: TaskProgress[];
  /** Where the result is, or else the run's folder. */
  savedAt: string;
  /** How many commands are still running while the run is paused or interrupted. */
  runningCommands: number;
  /** The task queue of the fleet that serves the run. */
  queue?: string;
  /** The usage of all passes, with what came from the store and from the providers' caches. */
  spent: Usage;
  /** For a rehearsal, the latest real run of its script that has returned. */
  lastRealRun?: Pick<RunReport, "runId" | "usage" | "saved"> & { createdAt: string };
}

/** Coding CLIs and MCP servers are kept as jobs too, but have no command on record. */
function isRunningCommand(job: JobFolder): boolean {
  return existsSync(job.commandPath) && job.state().kind === "running";
}

function lastRealRun(rehearsal: RunFolder): RunDetails["lastRealRun"] {
  const { name, path, code } = rehearsal.runSetup().script;
  const found = readCatalog(rehearsal.projectRoot).runs.find(({ folder, manifest }) => {
    if (manifest.rehearsal || manifest.name !== name || !hasReturned(manifest.ended?.status)) return false;
    const { script } = folder.runSetup();
    return script.path === path || script.code === code;
  });
  if (!found) return undefined;
  const { runId, usage, saved } = readReport(found.folder);
  return { runId, usage, saved, createdAt: found.manifest.createdAt };
}

export function readDetails(cwd: string, reference: string): RunDetails {
  const folder = findRun(cwd, reference, EITHER);
  const { ended, paused, rehearsal } = folder.manifest();
  const results = ended ? [folder.file("resultText"), folder.file("result")] : [];
  const progress = readProgress(folder);
  return {
    spent: sumUsage(progress.spending.values()),
    lastRealRun: rehearsal ? lastRealRun(folder) : undefined,
    model: folder.setup().models.default,
    rehearsal,
    queue: folder.fleet()?.queue,
    tasks: [...progress.tasks.values()],
    savedAt: displayPath(cwd, results.find(existsSync) ?? folder.path),
    runningCommands: !ended && (paused || !folder.worker()) ? folder.jobs().filter(isRunningCommand).length : 0,
  };
}

export function warningsSince(cwd: string, run: string, since: number): string[] {
  const { entries } = findRun(cwd, run).events();
  return entries.flatMap((event) => (event.type === "warning" && event.at >= since ? event.text : []));
}

/** The tasks that `reference` matches: by id, else by label, else by id prefix. */
export function matchTasks(tasks: TaskProgress[], reference: string): TaskProgress[] {
  return (
    [
      tasks.filter(({ id }) => id === reference || shortId(id) === reference),
      tasks.filter(({ label }) => label === reference),
      tasks.filter(({ id, parent }) => id.startsWith(reference) && !parent?.startsWith(reference)),
    ].find((found) => found.length > 0) ?? []
  );
}

export function findTask(folder: RunFolder, reference: string): TaskProgress {
  const matches = matchTasks([...readProgress(folder).tasks.values()], reference);
  const [task] = matches;
  if (task && matches.length === 1) return task;
  const problem = task ? `"${reference}" fits ${matches.length} tasks` : `There is no task "${reference}"`;
  throw new UsageError(
    `${problem} in ${folder.isSession ? "" : "run "}${folder.runId}. \`stepflow show ${folder.runId}\` lists their ids.`,
  );
}

export function listTasks(cwd: string, run: string): TaskProgress[] {
  return [...readProgress(findRun(cwd, run, EITHER)).tasks.values()];
}

export async function readTask(cwd: string, run: string, reference: string): Promise<TaskDetails> {
  const folder = findRun(cwd, run, EITHER);
  const task = findTask(folder, reference);
  const feed = new TranscriptFeed(folder, task.id);
  return { ...task, transcript: feed.read(), output: (await feed.output(OUTPUT_CHARS)) || undefined };
}
