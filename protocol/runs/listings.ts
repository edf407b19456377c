import type { DatedEntry } from "../work/transcript.js";
import type { TaskProgress } from "./progress.js";
import type { RunReport } from "./run.js";
import type { RunStatus } from "./status.js";

export interface RunHeader {
  runId: string;
  name: string;
  status: RunStatus;
  rehearsal: boolean;
  createdAt: string;
  endedAt: string | null;
}

/** The totals are `null` if the run's events are damaged. */
export interface RunListing extends RunHeader {
  project: string;
  durationMs: number | null;
  usage: RunReport["usage"] | null;
  agents: RunReport["agents"] | null;
}

/** What `show <run> <task> --json` prints. */
export interface TaskDetails extends TaskProgress {
  transcript: DatedEntry[];
  /** For a job that is still running, the tail of its output. */
  output?: string;
}
