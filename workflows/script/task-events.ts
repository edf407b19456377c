import type { RunEventBody, TaskEnd } from "../../protocol/runs/events.js";
import { headline } from "../../protocol/text.js";
import type { Call, CallOptions, Outcome } from "../../protocol/work/calls.js";

type Submitted = Extract<RunEventBody, { type: "task.submitted" }>;

const FAILED_STATES = { invalid: "rejected", skipped: "canceled", schema: "failed", error: "failed" } as const;

/** How a call is shown, if it is one that people see as a task. */
export function submission(task: string, call: Call, { label, phase }: CallOptions): Submitted | undefined {
  if (call.kind !== "agent" && call.kind !== "job" && call.kind !== "question") return undefined;
  const subject = call.kind === "agent" ? call.prompt : call.kind === "job" ? call.command : call.text;
  const role = call.kind === "agent" ? call.role : undefined;
  return { type: "task.submitted", task, kind: call.kind, role, label: headline(label ?? subject, 80), phase };
}

export function taskEnd(call: Call, outcome: Outcome): TaskEnd {
  const { usage } = outcome;
  if (outcome.kind === "failed") return { state: FAILED_STATES[outcome.cause], usage, error: outcome.error };
  const exitCode = call.kind === "job" ? (JSON.parse(outcome.json) as { exitCode: number }).exitCode : undefined;
  return { state: "completed", usage, error: outcome.partial, repaired: outcome.repaired, exitCode };
}
