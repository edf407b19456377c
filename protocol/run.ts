import type { Json } from "./json.js";
import type { ModelSetup } from "./models.js";
import type { Permissions } from "./permissions.js";
import type { Failure } from "./progress.js";
import type { Role } from "./roles.js";
import type { CompiledScript } from "./script.js";
import type { EndStatus, RunStatus } from "./status.js";
import type { Usage } from "./usage.js";

/** The version of the files in a run's folder. docs/records.md describes it. */
export const RECORD_FORMAT = 1;

/** The small file that makes a folder a run, and says whether it has ended. */
export interface RunManifest {
  format: typeof RECORD_FORMAT;
  runId: string;
  name: string;
  createdAt: string;
  rehearsal: boolean;
  /** Starts at 1. Each `resume` of a run that has ended begins another pass over the script. */
  pass: number;
  ended?: { status: EndStatus; at: string };
}

export interface Limits {
  /** Agents that work at once. */
  concurrency: number;
  /** Agents in the whole run. */
  maxAgents: number;
}

/** Everything that a run was given, snapshotted at its start so that it cannot drift. */
export interface RunSetup {
  script: CompiledScript;
  args?: Json;
  /** The working directory, relative to the project's root so that the project can move. */
  directory: string;
  limits: Limits;
  permissions: Permissions;
  models: ModelSetup;
  roles: Role[];
  /** The project's AGENTS.md or CLAUDE.md. */
  instructions?: string;
}

/** How a pass over the script came to its end. */
export type Ending = { kind: "returned"; json: string } | { kind: "failed"; error: string } | { kind: "stopped" };

/** What `--json` prints, and what result.json holds. */
export interface RunReport {
  runId: string;
  name: string;
  status: RunStatus;
  rehearsal: boolean;
  /** What the script returned, or `null`. */
  value: Json;
  usage: Usage;
  agents: { total: number; completed: number; failed: number; reused: number };
  failures: Failure[];
}
