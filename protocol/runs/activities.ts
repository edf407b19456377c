import type { AgentCall, EvidenceCall, Failed, JobCall, Outcome, ScriptCall, WorktreeCall } from "../work/calls.js";
import type { Allowance, Task, TaskResult, Vitals } from "../work/tasks.js";
import type { Usage } from "../work/usage.js";
import type { RunEvent } from "./events.js";
import type { JournalEntry, Memory } from "./journal.js";
import type { Order } from "./orders.js";
import type { Ending, RunSetup } from "./run.js";
import type { RunStatus } from "./status.js";

export const RUN_WORKFLOW = "run";

/** A silent attempt is taken for dead after this long, which bounds how soon work goes on after a crash. */
export const HEARTBEAT_TIMEOUT_MS = 5000;

export interface RunInput {
  /** The workflow continues as new once its history has this many events. */
  historyLimit: number;
  /** The rate-limit gate as the execution before left it. Everything else is in the run's folder. */
  gate?: { opensAt: number; strikes: number };
}

/** Long activities, which Temporal schedules and which heartbeat. */
export interface TaskActivities {
  runAgent(task: Task<AgentCall>, allowance: Allowance): Promise<TaskResult>;
  runJob(task: Task<JobCall>): Promise<TaskResult>;
  runWorktreeStep(task: Task<WorktreeCall>): Promise<TaskResult>;
}

export interface OpenedRun extends Pick<RunSetup, "script" | "args" | "limits"> {
  pass: number;
  rehearsal: boolean;
  memory: Memory;
  orders: Order[];
  /** What each task of any pass has cost. */
  spending: Record<string, Usage>;
  vitals: Record<string, Vitals>;
}

export interface RecordBatch {
  journal: JournalEntry[];
  events: RunEvent[];
}

/** Short, idempotent local activities, through which the workflow reaches the run's folder and the work in hand. */
export interface LocalActivities {
  openRun(): Promise<OpenedRun>;
  loadScript(call: ScriptCall): Promise<Outcome>;
  writeEvidence(call: EvidenceCall): Promise<Outcome>;
  record(batch: RecordBatch): Promise<void>;
  readVitals(): Promise<Record<string, Vitals>>;
  /** Drops the task's model call and kills its commands. */
  interruptTask(id: string): Promise<void>;
  /** Interrupts the task and ends it with this failure, unless it has just ended by itself. */
  failTask(task: Task, failure: Pick<Failed, "cause" | "error">): Promise<Outcome>;
  closeRun(ending: Ending): Promise<RunStatus>;
}
