import type { GateSettings, KnownFinding, ReportedFinding, Severity } from "../findings/finding.js";
import type { Json, JsonObject } from "../json.js";
import type { Delegation } from "../setup/delegation.js";
import type { Hook } from "../setup/hooks.js";
import type { Instruction } from "../setup/instructions.js";
import type { ModelSetup } from "../setup/models.js";
import type { Permissions } from "../setup/permissions.js";
import type { PluginPlace } from "../setup/plugins.js";
import type { Role } from "../setup/roles.js";
import type { CompiledScript } from "../setup/script.js";
import type { Skill } from "../setup/skills.js";
import type { Budget } from "../work/budget.js";
import type { StaleCall, StaleChoice } from "../work/changes.js";
import type { Usage } from "../work/usage.js";
import type { RefusedAction } from "./events.js";
import type { PhaseTotals } from "./phases.js";
import type { Failure } from "./progress.js";
import type { EndStatus, RunStatus } from "./status.js";

/** The version of the files in a run's folder. docs/records.md describes it. */
export const RECORD_FORMAT = 2;

/** The small file that makes a folder a run or a session, and says whether it has ended. */
export interface RunManifest {
  /** The record format. An older format is upgraded when the run is resumed. */
  format: number;
  /** When the run was upgraded from format 1, in milliseconds since 1970. Earlier file changes are not recorded. */
  raisedAt?: number;
  runId: string;
  name: string;
  /** The session whose main agent started the run. */
  session?: string;
  /** The name of the schedule that started the run. */
  schedule?: string;
  createdAt: string;
  rehearsal: boolean;
  /** Starts at 1. Each `resume` of a run that has ended begins another pass. A session has only one. */
  pass: number;
  /** Incremented whenever `resume` changes the workflow's input. */
  revision: number;
  /** The value of `resume --stale`, kept until a worker has acted on it. */
  onStale?: StaleChoice;
  paused?: Pause;
  ended?: { status: EndStatus; at: string };
}

export interface Pause {
  reason: string;
  /** The flags that `resume` needs to get past the pause, such as a larger budget. */
  flags?: string;
}

export const DEFAULT_MAX_AGENTS = 1000;

export interface Limits {
  /** Agents that work at once. */
  concurrency: number;
  /** Agents in the whole run. */
  maxAgents: number;
  /** Jobs that run at once. */
  maxJobs: number;
  budget?: Budget;
  stallMs: number;
  lostMs: number;
  lostAction: "notify" | "fail";
}

/** The workers that share a task queue. `keyId` identifies their signing key without revealing it. */
export interface Fleet {
  queue: string;
  keyId: string;
}

/** Everything that a run or a session was given, snapshotted at its start so that it cannot drift. */
export interface Setup extends GateSettings {
  /** The working directory, relative to the project's root so that the project can move. */
  directory: string;
  /** The commit that was HEAD at the start, on which worktrees are based. */
  baseCommit?: string;
  limits: Limits;
  permissions: Permissions;
  models: ModelSetup;
  /** In order of precedence: if several roles have the same name, the first wins. */
  roles: Role[];
  /** Only the servers' names. Their settings may hold secrets, so a worker reads those from the config. */
  mcpServers?: string[];
  delegation: Delegation;
  /** The text of the AGENTS.md, CLAUDE.md and rules that every agent is given. */
  instructions?: string;
  /** The rules that an agent is given once it opens a file that they are for. */
  scopedRules?: Instruction[];
  /** Globs of the files of instructions that are left out. */
  instructionExcludes?: string[];
  hooks?: Hook[];
  /** In order of precedence. */
  skills?: Skill[];
  plugins?: PluginPlace[];
  /** The values of `--plugin-dir`, as absolute paths. */
  pluginDirs?: string[];
  /**
   * The run's scripts and the files that stepflow's output went to, relative to the root. They never count as changed.
   */
  ownFiles?: string[];
  /** The fleet that serves the run, or the session's runs. */
  fleet?: Fleet;
  /** Whether agents use the store of replies, or only refill it. If unset, the script decides. */
  reuse?: "on" | "off" | "fresh";
  /** Model calls go to the providers' half-price tiers. */
  economy?: boolean;
  /** Where the findings are written when the run ends or pauses, relative to the project's root if it is inside. */
  sarif?: string;
  /** Questions get their default or fail, and never wait. */
  unattended?: boolean;
  /** When the run pauses, in milliseconds since 1970, and how long it was given. */
  timeout?: { at: number; ms: number };
}

/** The parts of a setup that name programs and files outside the records. A resumed run takes them as they are now. */
export function currentParts({ mcpServers, hooks, skills, plugins, pluginDirs }: Setup): Partial<Setup> {
  return { mcpServers, hooks, skills, plugins, pluginDirs };
}

export interface RunSetup extends Setup {
  script: CompiledScript;
  args?: Json;
  /** What a rehearsal's calls give in place of their placeholders. */
  answers?: JsonObject;
}

/** The request that started a run over A2A. */
export interface A2aRequest {
  skill: string;
  kind: "workflow" | "role";
  contextId: string;
  /** The caller's message, in the protocol's JSON form. */
  message: Json;
}

/** How a workflow execution ended. Only after a pause does the same pass continue. */
export type Ending =
  { kind: "returned" } | { kind: "failed"; error: string } | { kind: "stopped" } | ({ kind: "paused" } & Pause);

/** A branch that holds some of a run's work. `merged` means into the run's `integration` branch. */
export interface Branch {
  name: string;
  state: "integration" | "merged" | "unmerged";
}

/** What `--json` prints, and what result.json holds. */
export interface RunReport {
  runId: string;
  name: string;
  status: RunStatus;
  rehearsal: boolean;
  /** What the script returned, or `null`. */
  value: Json;
  /** What was paid. */
  usage: Usage;
  /** What the replies that came from the store had cost. */
  saved: Usage;
  agents: { total: number; completed: number; failed: number; reused: number };
  /** The phases of the latest pass, in the order in which the script reached them. */
  phases: PhaseTotals[];
  failures: Failure[];
  /** Results that were kept although their files have changed. They make the run `partial`. */
  stale: StaleCall[];
  /** In the order of the script's calls. */
  findings: ReportedFinding[];
  /** `fixed` are the baseline's findings that a completed run no longer has. */
  baseline?: { source: string; fixed: KnownFinding[] };
  /** `blocking` has the ids of the findings that fail the gate. */
  gate?: { failOn: Severity; passed: boolean; blocking: string[] };
  refusals: RefusedAction[];
  warnings: string[];
  /** The keys of a rehearsal's answers that were not used, or not to their end. Left out if there is none. */
  unusedAnswers?: string[];
  /** The paths that the run has changed in the checkout. */
  changes: string[];
  /** Known once the run has ended. */
  branches: Branch[];
  paused?: Pause;
}
