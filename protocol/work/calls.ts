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

/** Like every call, it holds what decides its result and nothing else, since all of it goes into the call's key. */
export interface AgentCall extends Confinement {
  kind: "agent";
  prompt: string;
  role: string;
  schema?: JsonObject;
  model?: string;
  effort?: string;
  /** The name of a worktree that calls share. */
  worktree?: string;
  /** It gets a worktree of its own. */
  isolated?: true;
  /** Set if an agent or the user has delegated it. */
  delegated?: Delegated;
}

interface Delegated {
  /** The main agent's children are at 1, like a script's agents. */
  depth: number;
  scope: RoleScope;
  /** Its own working directory, relative to the run's. */
  cwd?: string;
  /** It has a parent that can answer its questions. */
  mayAsk: boolean;
}

export interface JobCall {
  kind: "job";
  command: string;
  cwd?: string;
  env?: Record<string, string>;
  worktree?: string;
  /** An exit code other than 0 is a failure, so `resume` runs it again. */
  mustPass?: true;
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
  /** The end of its output. All of it is at `logPath`. */
  output: string;
  logPath: string | null;
  error?: string;
  /** What its watch had still to report. */
  matches?: Matches;
}

/** Sees a run that a session has started to its end. */
export interface RunCall {
  kind: "run";
  runId: string;
  revision: number;
  /** What its earlier passes cost, which is not the session's doing. */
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
  /** What `create` cuts it from: "integration", "working" or a git revision. Default: the run's base commit. */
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
  /** Without one, the file is only checked. */
  round?: JsonObject;
}

/** Something that a script asks of the world. Every call is journaled. */
export type Call = AgentCall | JobCall | QuestionCall | TimerCall | WorktreeCall | ScriptCall | EvidenceCall;

/** How a call is shown and supervised. None of it goes into the key, so editing it repeats no work. */
export interface CallOptions {
  label?: string;
  phase?: string;
  /** Attempts at an answer that fits the schema. */
  retries?: number;
  /** A wider schema than the call's, which an answer may fit instead. */
  acceptedSchema?: JsonObject;
  timeoutMs?: number;
  /** The job is safe to launch again if it is lost. */
  rerun?: boolean;
  /** The job's command has already been put to the rules, and to a person if need be. */
  isCleared?: boolean;
}

interface Ended {
  usage: Usage;
  /** Only a call that works in a workspace has one, and none in format 1. */
  basis?: Basis;
  /** It is an earlier pass's, and was found to be still true. */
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
  /** It is no failure, but a person may remove its cause, so a later pass makes the call again. */
  provisional?: true;
}

export interface Failed extends Ended {
  kind: "failed";
  /** The script's own mistakes (`invalid`) and exhausted `schema` attempts throw in both dialects. */
  cause: "invalid" | "schema" | "error" | "skipped";
  error: string;
  /** What there is to show all the same, such as a lost job's output. */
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

/** Whether a later pass may take this outcome as it is. */
export function isFinal(outcome: Outcome): boolean {
  return outcome.kind === "completed" && outcome.partial === undefined && !outcome.provisional;
}
