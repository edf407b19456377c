import type { RunDetails } from "../../client/inspect.js";
import type { TaskProgress } from "../../protocol/progress.js";
import type { RunReport } from "../../protocol/run.js";
import { plural } from "../../protocol/text.js";
import { formatUsage, indent, table } from "./format.js";

export const REHEARSAL_NOTE =
  "This is a rehearsal: every answer is a placeholder. No model is called and no file is changed.";

function agentCounts({ agents }: RunReport, { tasks }: RunDetails): string {
  const repaired = tasks.filter((task) => task.repaired).length;
  const counts = Object.entries({
    completed: agents.completed,
    failed: agents.failed,
    reused: agents.reused,
    "repaired to fit the schema": repaired,
  });
  const shown = counts.filter(([, count]) => count > 0).map(([name, count]) => `${count} ${name}`);
  return plural(agents.total, "agent") + (shown.length > 0 ? ` (${shown.join(", ")})` : "");
}

function nextStep({ runId, status }: RunReport): string[] {
  if (status === "completed") return [];
  const purpose =
    status === "running"
      ? "To follow it"
      : status === "failed" || status === "partial"
        ? "To retry what failed"
        : "To continue it";
  return [`${purpose}: stepflow resume ${runId}`];
}

export function summaryLines(report: RunReport, details: RunDetails): string[] {
  const { runId, status, rehearsal, usage, failures } = report;
  const hasResult = status === "completed" || status === "partial";
  return [
    `${rehearsal ? "Rehearsal" : "Run"} ${runId}: ${status}. ${agentCounts(report, details)}, ${formatUsage(usage)}.`,
    ...(failures.length > 0 ? [`${plural(failures.length, "failure")}:`] : []),
    ...failures.map(
      ({ task, label, error }) =>
        `  - ${label}${task ? ` [${task.slice(0, 8)}]` : ""}: ${indent(error, "    ").trimStart()}`,
    ),
    `${hasResult ? "Result" : "Records"}: ${details.savedAt}`,
    ...nextStep(report),
  ];
}

export function taskTable(tasks: TaskProgress[]): string[] {
  const rows = tasks.map(({ id, state, role, phase = "", label, usage }) => [
    id.slice(0, 8),
    state,
    role,
    phase,
    formatUsage(usage),
    label,
  ]);
  return rows.length === 0 ? [] : table([["TASK", "STATE", "ROLE", "PHASE", "USAGE", "LABEL"], ...rows]);
}
