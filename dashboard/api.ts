// What the dashboard's server and its page say to each other. `show --html` puts the same views into a file.

import type { JsonObject } from "../protocol/json.js";
import type { InboxItem } from "../protocol/runs/control.js";
import type { TaskProgress } from "../protocol/runs/progress.js";
import type { Pause, RunReport } from "../protocol/runs/run.js";
import type { RunStatus } from "../protocol/runs/status.js";
import type { Firing } from "../protocol/schedules/schedule.js";
import type { Section } from "../protocol/wording/transcript.js";
import type { Budget } from "../protocol/work/budget.js";
import type { Usage } from "../protocol/work/usage.js";

/** A run or a session. `project` is the project's key. */
export interface RunAddress {
  project: string;
  run: string;
}

export interface Project {
  key: string;
  name: string;
  root: string;
}

export interface WaitingItem extends InboxItem {
  /** The label of the task that asks. */
  label: string;
  runId: string;
}

export interface RunIdentity extends RunAddress {
  projectName: string;
  isSession: boolean;
  /** The script's name, or the start of a session's first message. */
  title: string;
  /** The schedule that started the run. */
  schedule?: string;
}

export interface Standing {
  status: RunStatus | "idle";
  inbox: WaitingItem[];
  /** Without the time for which it was paused or ended. Unset for a session. */
  durationMs?: number;
  /** Why the worker left. */
  interruption?: string;
}

/** A run or a session as a list shows it. */
export interface RunRow extends RunIdentity, Standing {
  rehearsal: boolean;
  /** When a run was started, or a session was last used. */
  at: number;
  agents: RunReport["agents"];
  usage: Usage;
  paused?: Pause;
}

export interface ScheduleRow extends Pick<RunRow, "project" | "projectName"> {
  name: string;
  script: string;
  /** In words. */
  timing: string;
  state: "active" | "paused" | "interrupted";
  /** Why it is interrupted, or its next firing would fail. */
  cause?: string;
  nextAt: string | null;
  /** Newest first. */
  firings: (Firing & { runStatus?: RunStatus })[];
}

export interface Overview {
  projects: Project[];
  /** Newest first. */
  runs: RunRow[];
  schedules: ScheduleRow[];
  /** Why any others cannot be opened. */
  problems: string[];
}

export interface TaskRow extends Omit<TaskProgress, "result" | "matches"> {
  /** The tool that a working agent uses, or a job's last line of output. */
  doing?: string;
  hasChanges?: true;
}

export interface LogLine {
  at: number;
  kind: "log" | "phase" | "warning" | "notice";
  text: string;
}

/** The facts of a run that change as it works. */
export interface RunState extends Standing {
  isAtWork: boolean;
  report: Omit<RunReport, "value" | "findings" | "failures">;
  /** The latest pass so far. These times, and those of the tasks, are on a clock that stands still during a pause. */
  span: { from: number; to: number };
  /** The titles of the phases, with those that the script has announced and not reached. */
  phases: (string | null)[];
  projected?: Usage;
  /** Rises with each change to a file. */
  changeCount: number;
  /** Why new agents are held back, and until when. */
  hold?: { reason: string; until: number };
}

export interface RunFacts extends RunIdentity {
  createdAt: number;
  description?: string;
  model?: string;
  args?: string;
  budget?: Budget;
  /** The session that started the run. */
  session?: string;
  /** How many messages a session has had. */
  turns?: number;
}

export interface RunView {
  facts: RunFacts;
  state: RunState;
  failures: RunReport["failures"];
  findings: RunReport["findings"];
  /** A text is Markdown. Any other value comes as its JSON. */
  result: { text: string; isMarkdown: boolean } | null;
  /** The latest lines, and how many came before them. */
  log: { lines: LogLine[]; omitted: number };
  tasks: TaskRow[];
}

/** The parts of a view, and the tasks, that have changed since the request's cursor. With `isWhole`, all of them. */
export interface RunUpdate extends Partial<RunView> {
  cursor: string;
  isWhole: boolean;
  /** The run in Temporal's web UI, while the embedded server is up. */
  temporalUrl?: string | null;
}

export interface Transcript {
  /** The steps from the request's `from` on. */
  steps: Section[];
  /** The reply that is streaming. */
  draft?: string;
  /** The end of a running job's output. */
  output?: string;
  /** Messages that the agent has not read yet. */
  unread?: string[];
  /** Some of the texts are cut. */
  isCut?: boolean;
}

export interface FileDiff {
  path: string;
  change: "added" | "deleted" | "modified";
  added: number;
  removed: number;
  /** None for a binary file or a change of mode. Each line starts with its sign. */
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
  /** The lines that are left out for their size. */
  omitted: number;
}

export interface Changes {
  files: FileDiff[];
  notes: string[];
}

export interface Workflow {
  name: string;
  description: string;
  source: string;
  /** The JSON Schema of its args. */
  args: JsonObject | null;
  /** What it says of its args, if that is not a schema. */
  argsNote?: string;
}

export type Action = { project: string } & (
  | { kind: "approve" | "deny" | "answer"; item: string; text?: string }
  | { kind: "send" | "skip" | "retry"; run: string; task: string; text?: string }
  | { kind: "pause" | "stop"; run: string }
  | { kind: "resume"; run: string; budget?: string; maxAgents?: string; stale?: "rerun" | "keep" }
  | { kind: "schedule"; name: string; how: "pause" | "resume" | "trigger" }
  | { kind: "start"; workflow: string; args?: string; budget?: string; rehearse?: boolean }
);

export interface ActionResult {
  /** What the command said. */
  message: string;
  /** The run that was started. */
  run?: string;
}

/** The body of each answer to a GET. The page keeps no clock of its own, so a view that is not refreshed stands still. */
export interface Dated<T> {
  now: number;
  data: T;
}

/** The ids of the elements that hold a saved page's data, as JSON. */
export const EMBEDDED = {
  run: "data-run",
  transcript: (task: string): string => `data-transcript-${task}`,
  changes: (task = ""): string => `data-changes-${task}`,
};
