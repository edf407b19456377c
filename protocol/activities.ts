import type { AgentCall, JournalEntry, Outcome, ScriptCall } from "./calls.js";
import type { RunEvent } from "./events.js";
import type { Ending, RunSetup } from "./run.js";
import type { EndStatus } from "./status.js";

export const RUN_WORKFLOW = "run";

/** A silent attempt is taken for dead after this long, which bounds how soon work goes on after a crash. */
export const HEARTBEAT_TIMEOUT_MS = 5000;

export interface AgentTask {
  id: string;
  call: AgentCall;
  retries?: number;
}

/** No agent can work, so the run must not go on as though this one had merely failed. */
export interface Halted {
  kind: "halted";
  error: string;
}

/** Long activities, which Temporal schedules and which heartbeat. */
export interface TaskActivities {
  runAgent(task: AgentTask): Promise<Outcome | Halted>;
}

export interface OpenedRun extends Pick<RunSetup, "script" | "args" | "limits"> {
  pass: number;
  /** The results that this pass may reuse, earliest first. */
  journal: JournalEntry[];
}

export interface RecordBatch {
  journal: JournalEntry[];
  events: RunEvent[];
}

/** Short, idempotent local activities, through which the workflow reaches the run's folder. */
export interface RecordActivities {
  openRun(): Promise<OpenedRun>;
  loadScript(call: ScriptCall): Promise<Outcome>;
  record(batch: RecordBatch): Promise<void>;
  closeRun(ending: Ending): Promise<EndStatus>;
}
