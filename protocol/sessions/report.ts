import type { RunReport } from "../runs/run.js";
import type { RunStatus } from "../runs/status.js";

export interface SessionListing {
  sessionId: string;
  /** The start of its first message. */
  title: string;
  status: RunStatus | "idle";
  turns: number;
  createdAt: string;
  updatedAt: string;
}

/** What `--json` prints of one message and all that followed from it. */
export interface TurnReport
  extends Pick<RunReport, "status" | "usage" | "agents" | "failures" | "refusals" | "changes" | "paused"> {
  sessionId: string;
  /** The last of `runs`. */
  runId: string | null;
  runs: string[];
  /** The final answer. */
  value: string | null;
}
