import { basename } from "node:path";
import { EITHER, readOrReport } from "../../project/records/catalog.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { listFolder } from "../../project/system/files.js";
import { chargesOf } from "../../protocol/work/charges.js";
import { addUsage, knownCostOf, NO_USAGE, type Usage } from "../../protocol/work/usage.js";
import { projectsIn, recordsIn, timeAgo } from "./scope.js";

export interface UsageOptions {
  all?: boolean;
  since?: string;
}

/** Here, `knownCostUsd` is set even if every price is known. */
export interface Spending extends Usage {
  knownCostUsd: number;
}

export interface UsageReport {
  total: Spending;
  /** Oldest first. The other lists have the most expensive first. */
  days: ({ day: string } & Spending)[];
  /** `null` stands for sessions, without the runs that they started. */
  workflows: ({ workflow: string | null } & Spending)[];
  /** `null` stands for calls whose model is not on record. */
  models: ({ model: string | null } & Spending)[];
  projects: ({ project: string } & Spending)[];
}

const NO_SPENDING: Spending = { ...NO_USAGE, knownCostUsd: 0 };

function addTo(sum: Spending, usage: Usage): void {
  addUsage(sum, usage);
  sum.knownCostUsd = knownCostOf(sum);
}

/** Sums of spending, one for each key. */
class Sums<Key> {
  private readonly sums = new Map<Key, Spending>();

  add(key: Key, usage: Usage): void {
    const sum = this.sums.get(key) ?? { ...NO_SPENDING };
    addTo(sum, usage);
    this.sums.set(key, sum);
  }

  largestFirst(): [Key, Spending][] {
    return [...this.sums].sort(([, a], [, b]) => b.knownCostUsd - a.knownCostUsd || b.inputTokens - a.inputTokens);
  }
}

function localDay(at: number): string {
  return new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** A session's task that follows a run repeats that run's cost, so it counts only if the run's own records are gone. */
function tasksToCount(folder: RunFolder): string[] {
  const events = folder.isSession ? folder.events().entries : [];
  const repeating = new Set(
    events.flatMap((event) =>
      event.type === "task.submitted" && event.kind === "run" && folder.runBeside(event.label).exists()
        ? event.task
        : [],
    ),
  );
  const names = listFolder(folder.file("transcripts")).filter((name) => name.endsWith(".jsonl"));
  return names.map((name) => basename(name, ".jsonl")).filter((task) => !repeating.has(task));
}

/** Sums the transcripts, since only they say when each call was paid for, and to which model. */
export async function readUsage(
  cwd: string,
  options: UsageOptions,
): Promise<{ usage: UsageReport; problems: string[] }> {
  const from = options.since === undefined ? -Infinity : timeAgo(options.since, "--since");
  const problems: string[] = [];
  const total = { ...NO_SPENDING };
  const [days, projects] = [new Sums<string>(), new Sums<string>()];
  const [workflows, models] = [new Sums<string | null>(), new Sums<string | null>()];
  // A copy of a project has the original's records, which were paid for once.
  const counted = new Set<string>();
  const count = (folder: RunFolder, task: string, workflow: string | null): void => {
    for (const { line, at, model, usage } of chargesOf(folder.transcript(task))) {
      const key = `${folder.runId}/${task}/${line}/${at}`;
      if (at < from || counted.has(key)) continue;
      days.add(localDay(at), usage);
      workflows.add(workflow, usage);
      models.add(model, usage);
      projects.add(folder.projectRoot, usage);
      addTo(total, usage);
      if (options.all) counted.add(key);
    }
  };
  for (const { folder, manifest } of recordsIn(await projectsIn(cwd, options, problems), EITHER, problems)) {
    if (manifest.ended && Date.parse(manifest.ended.at) < from) continue;
    const workflow = folder.isSession ? null : manifest.name;
    for (const task of readOrReport(folder.path, problems, () => tasksToCount(folder)) ?? [])
      readOrReport(folder.transcriptPath(task), problems, () => count(folder, task, workflow));
  }
  const usage = {
    total,
    days: days
      .largestFirst()
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([day, sum]) => ({ day, ...sum })),
    workflows: workflows.largestFirst().map(([workflow, sum]) => ({ workflow, ...sum })),
    models: models.largestFirst().map(([model, sum]) => ({ model, ...sum })),
    projects: projects.largestFirst().map(([project, sum]) => ({ project, ...sum })),
  };
  return { usage, problems };
}
