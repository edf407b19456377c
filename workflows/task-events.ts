import type { RunEventBody } from "../protocol/runs/events.js";
import type { TaskEnd } from "../protocol/runs/status.js";
import { RESULT_CHARS } from "../protocol/sessions/channels.js";
import { excerpt, headline } from "../protocol/text.js";
import type { Call, CallOptions, JobResult, Outcome, RunCall } from "../protocol/work/calls.js";
import { isFullyReused } from "../protocol/work/usage.js";

type Submitted = Extract<RunEventBody, { type: "task.submitted" }>;

const FAILED_STATES = { invalid: "rejected", skipped: "canceled", schema: "failed", error: "failed" } as const;

/** The call's own label, or else its prompt, command or question. */
export function fullLabelOf(call: Call, { label }: CallOptions): string | undefined {
  if (label !== undefined) return label;
  if (call.kind === "agent") return call.prompt;
  return call.kind === "job" ? call.command : call.kind === "question" ? call.text : undefined;
}

export function shownLabel(full: string): string {
  return headline(full, 80);
}

/** The `task.submitted` event for a call, or `undefined` if the call is not shown as a task. */
export function submission(task: string, call: Call, options: CallOptions): Submitted | undefined {
  if (call.kind !== "agent" && call.kind !== "job" && call.kind !== "question") return undefined;
  const role = call.kind === "agent" ? call.role : undefined;
  const label = shownLabel(fullLabelOf(call, options) ?? "");
  return { type: "task.submitted", task, kind: call.kind, role, label, phase: options.phase };
}

export function taskEnd(call: Call | RunCall, outcome: Outcome): TaskEnd {
  const { usage } = outcome;
  if (outcome.kind === "failed") return { state: FAILED_STATES[outcome.cause], usage, error: outcome.error };
  const exitCode = call.kind === "job" ? ((JSON.parse(outcome.json) as JobResult).exitCode ?? undefined) : undefined;
  const reused = isFullyReused(usage) || undefined;
  return { state: "completed", usage, error: outcome.partial, reused, repaired: outcome.repaired, exitCode };
}

const JOB_TAIL_CHARS = 2000;

/** The end of a delegated task, with the result that its parent gets. Being stopped does not count as a failure. */
export function delegatedEnd(
  call: Call | RunCall,
  outcome: Outcome,
  { stoppedBy, siblings }: { stoppedBy?: string; siblings: number },
): TaskEnd {
  const end = taskEnd(call, outcome);
  if (stoppedBy && end.state === "canceled") return { ...end, error: undefined, result: end.error, stoppedBy };
  if (outcome.json === undefined) return end;
  if (call.kind === "job") {
    const { output, matches } = JSON.parse(outcome.json) as JobResult;
    return { ...end, result: output.slice(-JOB_TAIL_CHARS), matches };
  }
  return { ...end, result: excerpt(JSON.parse(outcome.json) as string, Math.floor(RESULT_CHARS / siblings)) };
}
