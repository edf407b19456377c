import type { ReportedFinding } from "../protocol/findings/finding.js";
import type { JsonObject } from "../protocol/json.js";
import type { Failure } from "../protocol/runs/progress.js";
import type { Dialect } from "../protocol/setup/script.js";

/** Something that the script asked for. */
export interface TestCall {
  /** The run of a pinned check and each step of a proof is a `job`. */
  kind:
    | "agent"
    | "job"
    | "question"
    | "timer"
    | "worktree"
    | "workflow"
    | "listFiles"
    | "finding"
    | "pinCheck"
    | "testCommand";
  /** As it is shown. A call without a label of its own has the start of its prompt, command or question. */
  label: string;
  phase?: string;
  /** An agent's prompt, or a question's text. */
  prompt?: string;
  command?: string;
  /** The other options that are in effect, by the names that a script gives them. */
  options: JsonObject;
}

/** Computes a call's answer. If it gives `undefined`, the call gets its placeholder. */
type AnswerFunction = (call: TestCall) => unknown;

type SingleAnswer =
  | AnswerFunction
  | { $fail: string; $afterMs?: number }
  | { $answer?: unknown; $afterMs?: number }
  | object
  | string
  | number
  | boolean
  | null
  | undefined;

/** Results by label, or by a pattern of labels in which `*` stands for any text. */
export type TestAnswers = Record<string, SingleAnswer | { $sequence: readonly SingleAnswer[] }>;

export interface TestOptions {
  args?: unknown;
  /** A call that has no answer here gets a placeholder. */
  answers?: TestAnswers;
  /** Where the script, its roles and the files that it lists are found. Default: the process's working directory. */
  cwd?: string;
  dialect?: Dialect;
  /** As `--max-agents`: the run pauses if the script asks for more. Default 1,000. */
  maxAgents?: number;
}

export interface TestRun<Result = unknown> {
  status: "completed" | "partial" | "failed" | "paused";
  /** What the script returned, or `null` if it did not return. */
  result: Result;
  /** In the order in which the script made them. */
  calls: TestCall[];
  failures: Failure[];
  logs: string[];
  warnings: string[];
  findings: ReportedFinding[];
  /** The keys of the answers that no call took, and of the sequences that were not used to their end. */
  unusedAnswers: string[];
}
