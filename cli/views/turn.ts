import { hasReturned } from "../../protocol/runs/status.js";
import type { TurnReport } from "../../protocol/sessions/report.js";
import { plural } from "../../protocol/text.js";
import { refusalLines } from "../../protocol/wording/findings.js";
import { resumeCommand } from "../../protocol/wording/runs.js";
import { formatUsage } from "../../protocol/work/usage.js";
import { changeLines, failureLines } from "./summary.js";

function nextStep({ sessionId, status, paused }: TurnReport): string {
  if (hasReturned(status)) return `To go on talking: stepflow chat --session ${sessionId}`;
  if (status === "waiting") return "To see what it waits for: stepflow inbox";
  if (status === "running") return `To follow it: stepflow attach ${sessionId}`;
  const purpose = status === "failed" ? "retry" : "continue";
  return `To ${purpose} it: ${resumeCommand(sessionId, paused?.flags)}`;
}

export function turnSummary(report: TurnReport): string[] {
  const { sessionId, status, agents, usage, failures, runs, paused } = report;
  const delegated = agents.total > 0 ? `${plural(agents.total, "subagent")}, ` : "";
  return [
    `Turn of ${sessionId}: ${status}. ${delegated}${formatUsage(usage)}.`,
    ...(paused ? [paused.reason] : []),
    ...failureLines(failures),
    ...refusalLines(report.refusals),
    ...changeLines(sessionId, report.changes),
    ...runs.map(
      (run) => `Run ${run}. To see it: stepflow show ${run}. To keep its script: stepflow save ${run} <name>`,
    ),
    nextStep(report),
  ];
}
