import type { Json } from "../../protocol/json.js";
import { RunProgress } from "../../protocol/progress.js";
import type { RunReport } from "../../protocol/run.js";
import type { RunStatus } from "../../protocol/status.js";
import { usageOf } from "../../protocol/transcript.js";
import { sumUsage } from "../../protocol/usage.js";
import type { RunFolder } from "./run-folder.js";

/** A run's events added up, with what its unfinished tasks have cost so far. */
export function readProgress(folder: RunFolder): RunProgress {
  const progress = RunProgress.of(folder.events().entries);
  for (const id of progress.unfinished) {
    const usage = usageOf(folder.transcript(id));
    progress.spending.set(id, usage);
    const task = progress.tasks.get(id);
    if (task) task.usage = usage;
  }
  return progress;
}

export function buildReport(folder: RunFolder, progress: RunProgress, status: RunStatus, value: Json): RunReport {
  const { runId, name, rehearsal } = folder.manifest();
  const tasks = [...progress.tasks.values()];
  return {
    runId,
    name,
    status,
    rehearsal,
    value,
    usage: sumUsage(progress.spending.values()),
    agents: {
      total: tasks.length,
      completed: tasks.filter(({ state }) => state === "completed").length,
      failed: tasks.filter(({ state }) => state === "failed" || state === "rejected").length,
      reused: tasks.filter(({ reused }) => reused).length,
    },
    failures: progress.failures,
  };
}

/** The result of a run that has ended, or else how far it has come. */
export function readReport(folder: RunFolder): RunReport {
  const status = folder.status();
  return folder.manifest().ended ? folder.required("result") : buildReport(folder, readProgress(folder), status, null);
}
