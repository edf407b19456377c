import { displayPath } from "../project/paths.js";
import { EITHER, findRun } from "../project/records/catalog.js";
import { readProgress, readReport } from "../project/records/report.js";
import type { RunEvent } from "../protocol/runs/events.js";
import { type Phase, phasesOf } from "../protocol/runs/phases.js";
import { buildReport } from "../protocol/runs/report.js";
import type { RunReport } from "../protocol/runs/run.js";
import type { TranscriptEntry } from "../protocol/work/transcript.js";
import { Session } from "./sessions/session.js";

/** All that the records say of a run or a session. */
export interface RunSnapshot {
  /** For a session: the status and answer of its latest turn, with the tasks and costs of all turns. */
  report: RunReport;
  description?: string;
  model?: string;
  createdAt: string;
  phases: Phase[];
  /** The events of the latest pass. */
  events: RunEvent[];
  /** The default path for the HTML page. */
  pagePath: string;
  transcript: (task: string) => TranscriptEntry[];
}

export function readRunSnapshot(cwd: string, reference: string): RunSnapshot {
  const folder = findRun(cwd, reference, EITHER);
  const manifest = folder.manifest();
  const events = folder.events().entries;
  const progress = readProgress(folder);
  const turn = folder.isSession ? Session.open(folder.runId, { cwd }).report() : undefined;
  // Records of format 1 were written unmasked, and a page is made to be shared.
  const keyMask = folder.keyMask();
  return {
    report: keyMask.json(
      turn ? { ...buildReport(manifest, progress, turn.status), value: turn.value } : readReport(folder),
    ),
    description: turn ? undefined : folder.runSetup().script.meta.description,
    model: folder.setup().models.default,
    createdAt: manifest.createdAt,
    phases: keyMask.json(phasesOf(progress)),
    events: keyMask.json(events).slice(
      Math.max(
        0,
        events.findLastIndex(({ type }) => type === "run.started"),
      ),
    ),
    pagePath: displayPath(cwd, folder.file("page")),
    transcript: (task) => keyMask.json(folder.transcript(task)),
  };
}
