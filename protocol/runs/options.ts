import type { Severity } from "../findings/finding.js";
import type { Json, JsonObject } from "../json.js";
import type { Notify } from "../notices.js";
import type { ApprovalPolicy, PermissionPreset, SandboxMode } from "../setup/permissions.js";
import type { Dialect } from "../setup/script.js";
import type { StaleChoice } from "../work/changes.js";

/** What can be set when a run starts, and changed when it is resumed. */
export interface RunOptions {
  /** Default: the process's working directory. */
  cwd?: string;
  /** `provider/id`, or an alias under `[models]`. */
  model?: string;
  concurrency?: number;
  maxAgents?: number;
  /** For the whole run: a number of tokens, or text such as `500k`, `2m` or `$5`. */
  budget?: number | string;
  permissions?: PermissionPreset;
  /** `deny` refuses at once what would otherwise wait in the inbox. */
  onApproval?: ApprovalPolicy;
  sandbox?: SandboxMode;
  /** Folders of plugins to load beside the installed ones. */
  pluginDir?: string[];
  /** Receives the warnings and notices that a command would print. */
  onNotice?: Notify;
}

/** The options that only a run has, and a session does not. */
export interface CostOptions {
  /** Answers requests from the store of earlier replies. `false` turns that off, whatever the script says. */
  reuse?: boolean;
  /** Reads nothing from the store, and refills it. */
  fresh?: boolean;
  /** Uses the providers' half-price tiers, which are slower. */
  economy?: boolean;
}

export interface GateOptions {
  /** The gate fails if a finding of this severity or above is not refuted. */
  failOn?: Severity;
  /** A file to write the findings to, as SARIF. */
  sarif?: string;
  /** A run, or a file from `sarif` or `--json`. Its findings are known, and do not fail the gate. */
  baseline?: string;
  /** Pauses the run after this long, such as `45m`. */
  timeout?: string;
  /** Never waits for a person: what needs approval is refused, and a question gets its default or fails. */
  unattended?: boolean;
}

export interface StartOptions extends RunOptions, CostOptions, GateOptions {
  args?: Json;
  dialect?: Dialect;
  /** Answers every agent with a placeholder, and calls no model. */
  rehearse?: boolean;
  /** For a rehearsal: results by label, which take the place of placeholders. */
  answers?: JsonObject;
}

export interface ResumeOptions extends RunOptions, CostOptions, GateOptions {
  /** An edited script, by its file or its saved name. The calls that it shares with the old one are reused. */
  script?: string;
  /** Tasks whose results are discarded, each by its id, a unique prefix of it, or its label. */
  rerun?: string[];
  /** New args for the script. Calls that they do not affect are reused. */
  args?: Json;
  /** What to do with stale results that may have had side effects: run them again, or accept them. */
  stale?: StaleChoice;
}
