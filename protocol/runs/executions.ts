// How stepflow's workflows are started, and what Temporal's web UI shows of them.
import type { Json } from "../json.js";
import { asMarkdownText, headline } from "../text.js";

export const RUN_WORKFLOW = "run";
export const SESSION_WORKFLOW = "session";
/** Gets one of a fleet's machines to start a run's workflow worker. */
export const ASSIGN_WORKER_WORKFLOW = "assignWorker";

/** The query that gives a run's report. */
export const STATUS_QUERY = "status";

/** The signal with which a worker tells a session that no chat is open. */
export const NO_VIEWER_SIGNAL = "noViewer";

/** What runs can be filtered by. The status is unset while a run works, since a crash could not take it back. */
export const SEARCH_ATTRIBUTES = {
  script: { name: "StepflowScript", type: "KEYWORD" },
  project: { name: "StepflowProject", type: "KEYWORD" },
  status: { name: "StepflowStatus", type: "KEYWORD" },
} as const;

export interface RateLimiterState {
  opensAt: number;
  backoffs: number;
}

/** A workflow's input. `script` and `args` are there to be read in the web UI: the workflow takes its own from the records. */
export interface RunInput {
  script: string;
  args?: Json;
  /** The workflow continues as new once its history has this many events. */
  historyLimit: number;
  /** By provider, the rate limiters as the previous execution left them. Everything else is in the run's folder. */
  rateLimiters?: Record<string, RateLimiterState>;
}

/** All that is needed to start an execution of a run or a session. */
export interface ExecutionPlan {
  workflow: typeof RUN_WORKFLOW | typeof SESSION_WORKFLOW;
  runId: string;
  namespace: string;
  input: RunInput;
  /** A worker takes an execution over only if all of these match. `project` is the project's folder. */
  memo: { build: string; revision: number; project: string };
}

interface StartOptions {
  workflowId: string;
  args: [RunInput];
  memo: ExecutionPlan["memo"];
  workflowTaskTimeout: number;
  staticSummary: string;
  staticDetails: string;
  typedSearchAttributes?: { key: { name: string; type: "KEYWORD" }; value: string }[];
}

/** The web UI shows the two texts, which are Markdown, even when the run has no worker. */
export function startOptions({ runId, namespace, input, memo }: ExecutionPlan, isSearchable: boolean): StartOptions {
  const workflows = `/namespaces/${encodeURIComponent(namespace)}/workflows`;
  const query = encodeURIComponent(`WorkflowId="${runId}"`);
  const attributes = [
    { key: SEARCH_ATTRIBUTES.script, value: headline(input.script, 200) },
    { key: SEARCH_ATTRIBUTES.project, value: memo.project },
  ];
  return {
    workflowId: runId,
    args: [input],
    memo,
    // The most that Temporal allows, since a script may ask for thousands of agents in one workflow task.
    workflowTaskTimeout: 120_000,
    staticSummary: asMarkdownText(headline(input.script, 60)),
    staticDetails:
      `Transcripts and result: \`stepflow show ${runId}\`. After a pause or a crash, a run may go on in another ` +
      `execution: see [the latest](${workflows}/${runId}), or [all of them](${workflows}?query=${query}).`,
    typedSearchAttributes: isSearchable ? attributes : undefined,
  };
}
