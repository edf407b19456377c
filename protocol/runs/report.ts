import { withIds } from "../findings/finding.js";
import { NO_USAGE, paidPart, sumUsage } from "../work/usage.js";
import { phasesOf } from "./phases.js";
import type { RunProgress } from "./progress.js";
import type { Ending, RunManifest, RunReport } from "./run.js";
import type { EndStatus, RunStatus } from "./status.js";

export type RunFacts = Pick<RunManifest, "runId" | "name" | "rehearsal" | "paused">;

export function statusOf(ending: Exclude<Ending, { kind: "paused" }>, progress: RunProgress): EndStatus {
  if (ending.kind !== "returned") return ending.kind;
  const agents = [...progress.tasks.values()].filter(({ kind }) => kind === "agent");
  if (agents.length > 0 && !agents.some(({ state }) => state === "completed")) return "failed";
  return progress.failures.length + progress.stale.length > 0 ? "partial" : "completed";
}

/** Builds a report from the events alone. The caller fills in the result, the changes and the branches. */
export function buildReport(facts: RunFacts, progress: RunProgress, status: RunStatus): RunReport {
  const { runId, name, rehearsal, paused } = facts;
  const agents = [...progress.tasks.values()].filter(({ kind }) => kind === "agent");
  const spent = sumUsage(progress.spending.values());
  return {
    runId,
    name,
    status,
    rehearsal,
    value: null,
    usage: paidPart(spent),
    saved: spent.reuse?.saved ?? NO_USAGE,
    agents: {
      total: agents.length,
      completed: agents.filter(({ state }) => state === "completed").length,
      failed: agents.filter(({ state }) => state === "failed" || state === "rejected").length,
      reused: agents.filter(({ reused }) => reused).length,
    },
    phases: phasesOf(progress).map(({ title, agents: count, jobs, usage }) => ({
      title,
      agents: count,
      jobs,
      usage: paidPart(usage),
    })),
    failures: progress.failures,
    stale: progress.stale,
    findings: withIds(progress.findings),
    refusals: progress.refusals,
    warnings: progress.warnings,
    unusedAnswers: progress.unusedAnswers.length > 0 ? progress.unusedAnswers : undefined,
    changes: [],
    branches: [],
    paused: status === "paused" ? paused : undefined,
  };
}
