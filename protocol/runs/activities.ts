import type { SessionState } from "../sessions/state.js";
import type { Role } from "../setup/roles.js";
import { asMarkdownText, headline } from "../text.js";
import type {
  AgentCall,
  EvidenceCall,
  Failed,
  JobCall,
  Outcome,
  RunCall,
  ScriptCall,
  WorktreeCall,
} from "../work/calls.js";
import type { Allowance, Task, TaskResult, TaskTimings } from "../work/tasks.js";
import type { Usage } from "../work/usage.js";
import type { ControlMessage } from "./control.js";
import type { RunEvent } from "./events.js";
import type { JournalEntry, ReplayState } from "./journal.js";
import type { TaskProgress } from "./progress.js";
import type { Ending, RunSetup, Setup } from "./run.js";
import type { RunStatus } from "./status.js";

export const RUN_WORKFLOW = "run";
export const SESSION_WORKFLOW = "session";

/** The query that gives a run's report. */
export const STATUS_QUERY = "status";

/** The signal with which a worker tells a session that nobody is looking at it. */
export const REST_SIGNAL = "rest";

/** A silent attempt is taken for dead after this long, which bounds how soon work goes on after a crash. */
export const HEARTBEAT_TIMEOUT_MS = 5000;

/** How any execution is started. The texts are what Temporal's web UI shows even when it has no worker, in Markdown. */
export function startOptions(
  id: string,
  title: string,
): { workflowId: string; workflowTaskTimeout: number; staticSummary: string; staticDetails: string } {
  return {
    workflowId: id,
    // The most that Temporal allows, since one turn of a script may ask for thousands of agents.
    workflowTaskTimeout: 120_000,
    staticSummary: asMarkdownText(headline(title, 60)),
    staticDetails: `For its transcripts and its result: \`stepflow show ${id}\``,
  };
}

export interface RunInput {
  /** The workflow continues as new once its history has this many events. */
  historyLimit: number;
  /** By provider, the rate-limit rateLimiters as the execution before left them. Everything else is in the run's folder. */
  rateLimiters?: Record<string, RateLimiterState>;
}

export interface RateLimiterState {
  opensAt: number;
  backoffs: number;
}

/** Long activities, which Temporal schedules and which heartbeat. */
export interface TaskActivities {
  runAgent(task: Task<AgentCall>, allowance: Allowance): Promise<TaskResult>;
  runJob(task: Task<JobCall>): Promise<TaskResult>;
  runWorktreeStep(task: Task<WorktreeCall>): Promise<TaskResult>;
  followRun(task: Task<RunCall>): Promise<TaskResult>;
}

export const TASK_ACTIVITIES: Record<keyof TaskActivities, true> = {
  runAgent: true,
  runJob: true,
  runWorktreeStep: true,
  followRun: true,
};

/** What an execution of either workflow takes over from the records. */
export interface Opened extends Pick<Setup, "limits" | "delegation" | "models"> {
  /** As much of each role as tells which provider its agents use. */
  roles: Pick<Role, "name" | "source" | "model">[];
  pass: number;
  state: SessionState;
  controls: ControlMessage[];
  /** What each task of any pass has cost. */
  spending: Record<string, Usage>;
  timings: Record<string, TaskTimings>;
}

export interface OpenedRun extends Opened, Pick<RunSetup, "script" | "args"> {
  rehearsal: boolean;
  memory: ReplayState;
  /** The agents that a script's agents have delegated to and that have ended, which running the script again does not meet. */
  delegated: TaskProgress[];
}

export interface RecordBatch {
  journal: JournalEntry[];
  events: RunEvent[];
  /** What the script has returned, as JSON. As a payload, a large one would be copied many times over. */
  returned?: string;
}

/** Short, idempotent local activities, through which the workflow reaches the run's folder and the work in hand. */
export interface LocalActivities {
  openRun(): Promise<OpenedRun>;
  openSession(): Promise<Opened>;
  loadScript(call: ScriptCall): Promise<Outcome>;
  writeEvidence(call: EvidenceCall): Promise<Outcome>;
  /** Does nothing, so that a workflow with much to compute can end its activation and go on. */
  endActivation(): Promise<void>;
  readTimings(): Promise<Record<string, TaskTimings>>;
  /** Drops the task's model call and kills its commands. */
  interruptTask(id: string): Promise<void>;
  /** Interrupts the task and ends it with this failure, unless it has just ended by itself. */
  failTask(task: Task, failure: Pick<Failed, "cause" | "error">): Promise<Outcome>;
  closeRun(ending: Ending): Promise<RunStatus>;
  /** Lets the worker go, and leaves the session as it is. */
  rest(): Promise<void>;
}
