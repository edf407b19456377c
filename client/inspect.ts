import { existsSync } from "node:fs";
import { displayPath } from "../project/paths.js";
import { findRun, readCatalog } from "../project/records/catalog.js";
import { readProgress } from "../project/records/report.js";
import { UsageError } from "../protocol/errors.js";
import type { TaskProgress } from "../protocol/progress.js";
import type { RunStatus } from "../protocol/status.js";
import type { TranscriptEntry } from "../protocol/transcript.js";

export interface RunListing {
  runId: string;
  name: string;
  status: RunStatus;
  rehearsal: boolean;
  createdAt: string;
  endedAt: string | null;
}

/** The project's runs, newest first, and why any others cannot be opened. */
export function listRuns(cwd: string): { runs: RunListing[]; problems: string[] } {
  const { runs, problems } = readCatalog(cwd);
  return {
    problems,
    runs: runs.map(({ folder, manifest: { runId, name, rehearsal, createdAt, ended } }) => ({
      runId,
      name,
      status: ended?.status ?? folder.status(),
      rehearsal,
      createdAt,
      endedAt: ended?.at ?? null,
    })),
  };
}

export interface RunDetails {
  model?: string;
  rehearsal: boolean;
  tasks: TaskProgress[];
  /** Where the result is, or else the run's folder. */
  savedAt: string;
}

export function readDetails(cwd: string, reference: string): RunDetails {
  const folder = findRun(cwd, reference);
  const { ended, rehearsal } = folder.manifest();
  const results = ended ? [folder.file("resultText"), folder.file("result")] : [];
  return {
    model: folder.setup().models.default,
    rehearsal,
    tasks: [...readProgress(folder).tasks.values()],
    savedAt: displayPath(cwd, results.find(existsSync) ?? folder.path),
  };
}

/** The task that an id, a unique prefix of one, or a label names. */
export function readTask(
  cwd: string,
  run: string,
  reference: string,
): TaskProgress & { transcript: TranscriptEntry[] } {
  const folder = findRun(cwd, run);
  const matches = [...readProgress(folder).tasks.values()].filter(
    ({ id, label }) => label === reference || id.startsWith(reference),
  );
  const [task] = matches;
  if (task && matches.length === 1) return { ...task, transcript: folder.transcript(task.id) };
  const problem = task ? `"${reference}" fits ${matches.length} tasks` : `There is no task "${reference}"`;
  throw new UsageError(`${problem} in run ${folder.runId}. \`stepflow show ${folder.runId}\` lists their ids.`);
}
