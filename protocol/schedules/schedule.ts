import type { Json } from "../json.js";
import type { Timing } from "./timing.js";

/** What `schedule add` was given. It holds no variables, and so no keys. */
export interface Schedule {
  name: string;
  /** Tells this schedule from an earlier one of the same name. */
  id: string;
  /** The folder in which the runs start. */
  cwd: string;
  /** The home folder, whose config says who is told if the environment is lost. */
  home: string;
  /** A file or a saved script's name. It is loaded anew for each firing. */
  script: string;
  /** The options of `startRun`. */
  options: Record<string, Json | undefined>;
  timing: Timing;
  isPaused: boolean;
  /** When it was added, or its last pause was lifted. Earlier times are not caught up. */
  activeSince: string;
}

/**
 * `resumed` means that the last run was interrupted, and was continued in place of a new one. A `delayed` firing has
 * found nothing to carry it out, and is still due.
 */
type FiringOutcome = "started" | "resumed" | "skipped" | "failed" | "delayed";

export interface Firing {
  at: string;
  /** The time that it was scheduled for. Unset if `schedule trigger` caused it. */
  dueAt?: string;
  outcome: FiringOutcome;
  /** The run that was started or resumed, or that was in the way. */
  runId?: string;
  /** Why no run was started. */
  cause?: string;
  /** Set if several firings in a row had this outcome and cause. The times are those of the last. */
  count?: number;
}

/** The workflow that a Temporal schedule starts. */
export const FIRE_SCHEDULE_WORKFLOW = "fireSchedule";

export interface ScheduleActivities {
  fireIfDue(): Promise<void>;
}
