import type { Json } from "../json.js";
import type { SessionState } from "../sessions/state.js";
import type { Role } from "../setup/roles.js";
import type {
  AgentCall,
  EvidenceCall,
  Failed,
  JobCall,
  ListingCall,
  Outcome,
  PinCall,
  PlaceCall,
  RunCall,
  ScriptCall,
  WorktreeCall,
} from "../work/calls.js";
import type { Allowance, BatchWait, Task, TaskResult } from "../work/tasks.js";
import type { Usage } from "../work/usage.js";
import type { ControlMessage } from "./control.js";
import type { RunEvent } from "./events.js";
import type { ExecutionPlan } from "./executions.js";
import type { JournalEntry, JournalState } from "./journal.js";
import type { TaskProgress } from "./progress.js";
import type { Ending, RunReport, RunSetup, Setup } from "./run.js";

/** An attempt without a heartbeat fails after this long, which bounds how soon work goes on after a crash. */
export const HEARTBEAT_TIMEOUT_MS = 5000;

/** Long activities, which Temporal schedules and which heartbeat. */
export interface TaskActivities {
  runAgent(task: Task<AgentCall>, allowance: Allowance): Promise<WireTaskResult>;
  runJob(task: Task<JobCall>): Promise<WireTaskResult>;
  runWorktreeStep(task: Task<WorktreeCall>): Promise<WireTaskResult>;
  followRun(task: Task<RunCall>): Promise<WireTaskResult>;
  /** Submits and polls the batches of these model calls, and completes with the ids of those that are ready. */
  followBatches(requests: string[]): Promise<WireTaskResult>;
  /** Completes once the remote agent no longer asks the question on which the task waits. */
  watchRemoteQuestion(wait: { task: string; item: string }): Promise<WireTaskResult>;
}

export const TASK_ACTIVITIES: Record<keyof TaskActivities, true> = {
  runAgent: true,
  runJob: true,
  runWorktreeStep: true,
  followRun: true,
  followBatches: true,
  watchRemoteQuestion: true,
};

/** What an execution of either workflow takes over from the records. */
export interface ExecutionState extends Pick<Setup, "limits" | "delegation" | "models"> {
  /** As much of each role as tells which provider its agents use. */
  roles: Pick<Role, "name" | "source" | "model" | "remote">[];
  pass: number;
  state: SessionState;
  controls: ControlMessage[];
  /** What each task of any pass has cost. */
  spending: Record<string, Usage>;
  /** By task, the calls that wait for a batch already. */
  queued?: Record<string, BatchWait>;
  /** In a fleet, the shared task queue, to which tasks go. */
  taskQueue?: string;
}

export interface RunExecutionState
  extends ExecutionState,
    Pick<RunSetup, "script" | "args" | "answers" | "reuse" | "unattended" | "timeout"> {
  rehearsal: boolean;
  journalState: JournalState;
  /** The agents that a script's agents have delegated to and that have ended, which a new execution never sees start. */
  delegated: TaskProgress[];
}

export interface RecordBatch {
  journal: JournalEntry[];
  events: RunEvent[];
  /** What the script has returned, as JSON. As a payload, a large one would be copied many times over. */
  returned?: string;
}

/** How a run has ended or paused, cut to a size that suits Temporal's web UI. */
export interface ClosingReport extends Pick<RunReport, "status" | "usage" | "agents" | "phases"> {
  value: Json;
  /** Why the run is not `completed`. */
  causes: string[];
}

/** Short, idempotent local activities, through which the workflow reaches the run's folder and its running tasks. */
export interface LocalActivities {
  openRun(): Promise<RunExecutionState>;
  openSession(): Promise<ExecutionState>;
  /** How to start a session's run as a child workflow. */
  planChildRun(runId: string): Promise<ExecutionPlan | null>;
  loadScript(call: ScriptCall): Promise<Outcome>;
  listFiles(call: ListingCall): Promise<Outcome>;
  findPlace(call: PlaceCall): Promise<Outcome>;
  findTestCommand(): Promise<Outcome>;
  pinCheck(call: PinCall): Promise<Outcome>;
  writeEvidence(call: EvidenceCall): Promise<Outcome>;
  /** Does nothing, so that a workflow with much to compute can end its activation and go on in the next. */
  endActivation(): Promise<void>;
  /** By task, how long each running one has made no progress, according to its latest heartbeat. */
  readSilence(): Promise<Record<string, number>>;
  /** Drops the task's model call, kills its commands and cancels its remote task. */
  interruptTask(id: string): Promise<void>;
  /** Interrupts the task and ends it with this failure, unless it has just ended by itself. */
  failTask(task: Task, failure: Pick<Failed, "cause" | "error">): Promise<Outcome>;
  closeRun(ending: Ending): Promise<ClosingReport>;
  /** Lets the worker of an idle session exit, and leaves the session as it is. */
  releaseWorker(): Promise<void>;
}

export const LOCAL_ACTIVITIES: Record<keyof LocalActivities, true> = {
  openRun: true,
  openSession: true,
  planChildRun: true,
  loadScript: true,
  listFiles: true,
  findPlace: true,
  findTestCommand: true,
  pinCheck: true,
  writeEvidence: true,
  endActivation: true,
  readSilence: true,
  interruptTask: true,
  failTask: true,
  closeRun: true,
  releaseWorker: true,
};

/** The activity of the `assignWorker` workflow. It lasts for as long as the run needs a workflow worker. */
export interface AssignWorkerActivities {
  runWorkflowWorker(): Promise<void>;
}

/** A task's result as it travels through Temporal: its JSON text is parsed, so that the web UI shows it without escapes. */
export type WireTaskResult = Omit<TaskResult, "json"> & { value?: Json };

export function toWire(result: TaskResult): WireTaskResult {
  if (result.kind === "suspended" || result.json === undefined) return result;
  const { json, ...rest } = result;
  return { value: JSON.parse(json) as Json, ...rest };
}

export function fromWire({ value, ...rest }: WireTaskResult): TaskResult {
  return (value === undefined ? rest : { ...rest, json: JSON.stringify(value) }) as TaskResult;
}
