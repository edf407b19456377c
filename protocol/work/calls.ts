import type { Scratch, StepResult } from "../findings/proof.js";
import type { Json, JsonObject } from "../json.js";
import type { RoleScope } from "../setup/roles.js";
import type { Dialect } from "../setup/script.js";
import type { Basis } from "./changes.js";
import { NO_USAGE, type Usage } from "./usage.js";

/** What an agent may touch, on top of what its role and the permissions allow. */
export interface Confinement {
  tools?: string[];
  disallowedTools?: string[];
  readOnly?: string[];
  writable?: string[];
}

/** A call to an agent. Like every call, it holds only what determines its result, since all of it goes into its id. */
export interface AgentCall extends Confinement {
  kind: "agent";
  prompt: string;
  role: string;
  schema?: JsonObject;
  model?: string;
  effort?: string;
  /** The name of a worktree that calls share. */
  worktree?: string;
  /** The agent gets a worktree of its own. */
  isolated?: true;
  /** Set if an agent or the user, and not a script, made the call. */
  delegated?: Delegated;
}

interface Delegated {
  /** The nesting depth. The main agent's children are at 1, like a script's agents. */
  depth: number;
  scope: RoleScope;
  /** The subagent's working directory, relative to the run's. */
  cwd?: string;
  /** The subagent has a parent that can answer its questions. */
  mayAsk: boolean;
  /** Set if the parent uses the store of replies. */
  reuse?: { isFresh: boolean };
}

export interface JobCall {
  kind: "job";
  command: string;
  cwd?: string;
  env?: Record<string, string>;
  worktree?: string;
  /** An exit code other than 0 is a failure, so `resume` runs it again. */
  mustPass?: true;
  /** The job is a step of a proof, and runs in a worktree that is then discarded. */
  scratch?: Scratch;
  /** Part of the call, so that a pinned check is run again when its rules change. */
  policy?: CheckPolicy;
}

export interface StepJobResult extends Pick<StepResult, "exitCode" | "output" | "durationMs"> {
  error?: string;
}

/** Records what a check consists of. The result names that record among the run's contents. */
export interface PinCall extends Pick<JobCall, "command" | "cwd" | "env" | "worktree"> {
  kind: "pin";
  /** More paths and globs that are part of the check. */
  protect?: string[];
}

/** Holds a job to a pinned check. */
export interface CheckOptions {
  pinned: string;
  /** With `original`, new tests are taken out while the command runs. */
  tests: "original" | "current";
}

/** What the user says may and may not change in a pinned check. */
export interface CheckPolicy extends Pick<PinCall, "protect"> {
  /** `true` lets every test change. A list lets those paths change, whatever part of the check they are. */
  changeTests?: boolean | string[];
  /** Files that may be changed, or renamed to another extension. */
  items?: string[];
}

export interface CheckResult extends JobResult {
  /** New tests were taken out, so the command has yet to pass with them. */
  hasNewTests?: true;
}

/** Looks up the place that a finding names. */
export interface PlaceCall {
  kind: "place";
  rule: string;
  path: string;
  line?: number;
  quote?: string;
  revision?: string;
}

export interface Place {
  /** Repeated here, so that the result can be checked against the files. */
  call: PlaceCall;
  /** Relative to the project's root, as is the run's working `directory`. */
  path: string;
  directory?: string;
  line?: number;
  endLine?: number;
  fingerprint: string;
  /** Why there is no such place. */
  missing?: string;
  /** Why it could not be looked up. */
  unchecked?: string;
}

/** One batch of the lines that a job's watch has matched. */
export interface Matches {
  lines: string[];
  /** How many more matched. */
  more: number;
  /** Why the watch ends with this batch. */
  last?: string;
}

export interface JobResult {
  ok: boolean;
  /** `null` if the command did not run to its end, and then `error` says why. */
  exitCode: number | null;
  /** The tail of the output. The complete output is at `logPath`. */
  output: string;
  logPath: string | null;
  error?: string;
  /** Matches that the job's watch had not reported yet. */
  matches?: Matches;
}

/** Follows a run that a session has started, until the run ends. */
export interface RunCall {
  kind: "run";
  runId: string;
  revision: number;
  /** The cost of the run's earlier passes, which is not charged to the session. */
  spentBefore: Usage;
}

export interface QuestionCall {
  kind: "question";
  text: string;
  choices?: string[];
  /** The answer if the time runs out. */
  fallback?: Json;
}

interface TimerCall {
  kind: "timer";
  ms: number;
}

export interface WorktreeCall {
  kind: "worktree";
  action: "create" | "diff" | "merge";
  worktree: string;
  /** Where `create` starts the worktree: "integration", "working" or a git revision. Default: the run's base commit. */
  base?: string;
}

/** Loads the script that `workflow()` names. */
export interface ScriptCall {
  kind: "script";
  target: { name: string } | { scriptPath: string };
  /** The script that made the call. */
  from: { path: string; dialect: Dialect };
  args?: Json;
}

/** Adds one round of `iterate()` to its evidence file. */
export interface EvidenceCall {
  kind: "evidence";
  path?: string;
  /** Without a round, the call only checks that the file can be written. */
  round?: JsonObject;
}

export interface ListingCall {
  kind: "listing";
  path: string;
}

/** The result of a {@link ListingCall}. It repeats the call's `path`, so that it can be checked against the files. */
export interface Listing {
  path: string;
  files: { path: string; bytes: number }[];
}

/** A side effect that a script requests. Every call is journaled. */
export type Call =
  | AgentCall
  | JobCall
  | QuestionCall
  | TimerCall
  | WorktreeCall
  | ScriptCall
  | EvidenceCall
  | ListingCall
  | PlaceCall
  | PinCall
  | { kind: "test-command" };

export const DEFAULT_ATTEMPTS = 3;

/** How a call is shown and supervised. Options are not part of the call's id, so editing them repeats no work. */
export interface CallOptions {
  label?: string;
  phase?: string;
  /** Attempts at an answer that fits the schema. */
  retries?: number;
  /** A wider schema than the call's, which an answer may fit instead. */
  acceptedSchema?: JsonObject;
  /** Whether the agent uses the store of replies, whatever the run's default. */
  reuse?: boolean;
  timeoutMs?: number;
  /** The job is safe to launch again if it is lost. */
  rerun?: boolean;
  /** The job's command has already passed the permission check, including any approval. */
  isCleared?: boolean;
  check?: CheckOptions;
}

interface Ended {
  usage: Usage;
  /** Set only for a call that works in a workspace, and never in format 1. */
  basis?: Basis;
  /** The result comes from an earlier pass, and was found to be still valid. */
  isReused?: true;
}

export interface Completed extends Ended {
  kind: "completed";
  /** The result as JSON text, which is the form in which it crosses into the script. */
  json: string;
  /** The first answer did not fit the schema, and a later one did. */
  repaired?: boolean;
  /** Why the result is only a partial one. */
  partial?: string;
  /** The result is not a failure, but the user may remove its cause, so a later pass repeats the call. */
  provisional?: true;
  /** A rehearsal made the value up, so the script's own refinements of a schema do not judge it. */
  isPlaceholder?: true;
}

export interface Failed extends Ended {
  kind: "failed";
  /** The script's own mistakes (`invalid`) and exhausted `schema` attempts throw in both dialects. */
  cause: "invalid" | "schema" | "error" | "skipped";
  error: string;
  /** A value to show despite the failure, such as a lost job's output. */
  json?: string;
}

export type Outcome = Completed | Failed;

/** The outcome of a call that cost nothing. */
export function completedWith(value: unknown): Completed {
  return { kind: "completed", json: JSON.stringify(value), usage: NO_USAGE };
}

export function failedWith(cause: Failed["cause"], error: string): Failed {
  return { kind: "failed", cause, error, usage: NO_USAGE };
}

/** The outcome of a question that nobody answers: its default, or else a failure. */
export function unanswered({ fallback }: QuestionCall, error: string): Outcome {
  return fallback === undefined ? failedWith("error", error) : completedWith(fallback);
}

/** Whether a later pass may reuse this outcome. */
export function isFinal(outcome: Outcome): boolean {
  return outcome.kind === "completed" && outcome.partial === undefined && !outcome.provisional;
}
