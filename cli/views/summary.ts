import type { RunDetails } from "../../client/inspect.js";
import type { Failure, TaskProgress } from "../../protocol/runs/progress.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { headline, plural } from "../../protocol/text.js";
import { shortId } from "../../protocol/work/tasks.js";
import { formatUsage, indent, table } from "./format.js";

export const REHEARSAL_NOTE =
  "This is a rehearsal: every answer is a placeholder. No model is called, no command is run and no file is changed.";

function agentCounts({ agents }: RunReport, { tasks }: RunDetails): string {
  const repaired = tasks.filter((task) => task.repaired).length;
  const counts = Object.entries({
    completed: agents.completed,
    failed: agents.failed,
    reused: agents.reused,
    "repaired to fit the schema": repaired,
  });
  const shown = counts
    .filter(([, count]) => count > 0)
    .map(([name, count]) => `${count.toLocaleString("en-US")} ${name}`);
  return plural(agents.total, "agent") + (shown.length > 0 ? ` (${shown.join(", ")})` : "");
}

function jobCounts({ tasks }: RunDetails): string[] {
  const jobs = tasks.filter(({ kind }) => kind === "job");
  const nonZero = jobs.filter(({ exitCode }) => exitCode).length;
  return jobs.length === 0 ? [] : [plural(jobs.length, "job") + (nonZero > 0 ? ` (${nonZero} exited non-zero)` : "")];
}

function nextStep({ runId, status, paused, failures }: RunReport, { runningCommands }: RunDetails): string[] {
  const resume = `stepflow resume ${runId}`;
  switch (status) {
    case "completed":
      return [];
    case "running":
      return [`To follow it: ${resume}`];
    case "waiting":
      return ["To see what it waits for: stepflow inbox"];
    case "failed":
    case "partial":
      // With the same results, a script that failed by itself fails again.
      return failures.some(({ task }) => task !== null)
        ? [`To retry what failed: ${resume}`]
        : [
            `To go on once the cause is mended: ${resume} (add --script <file> for an edited script, or --rerun <task> to discard a result)`,
          ];
    default:
      return [
        ...(runningCommands > 0
          ? [`Still running: ${plural(runningCommands, "command")}. To end the run with them: stepflow stop ${runId}`]
          : []),
        `To continue it: ${resume}${paused?.flags ? ` ${paused.flags}` : ""}`,
      ];
  }
}

const BRANCH_NOTES = {
  integration: "the merged work: review it, then `git merge` it",
  merged: "merged",
  unmerged: "not merged",
};

export function failureLines(failures: Failure[]): string[] {
  const lines = failures.map(
    ({ task, label, error }) =>
      `  - ${label}${task ? ` [${shortId(task)}]` : ""}: ${indent(error, "    ").trimStart()}`,
  );
  return lines.length > 0 ? [`${plural(lines.length, "failure")}:`, ...lines] : [];
}

export function summaryLines(report: RunReport, details: RunDetails): string[] {
  const { runId, status, rehearsal, usage, failures, branches, paused } = report;
  const hasResult = status === "completed" || status === "partial";
  return [
    `${rehearsal ? "Rehearsal" : "Run"} ${runId}: ${status}. ${[agentCounts(report, details), ...jobCounts(details), formatUsage(usage)].join(", ")}.`,
    ...(paused ? [paused.reason] : []),
    ...failureLines(failures),
    ...(branches.length > 0 ? ["Branches:"] : []),
    ...branches.map(({ name, state }) => `  - ${name} (${BRANCH_NOTES[state]})`),
    `${hasResult ? "Result" : "Records"}: ${details.savedAt}`,
    ...nextStep(report, details),
  ];
}

export function taskTable(tasks: TaskProgress[]): string[] {
  const rows = tasks.map(({ id, kind, state, health = "ok", role, phase = "", label, usage, exitCode }) => [
    shortId(id),
    health !== "ok" ? `${state} (${health})` : exitCode ? `${state} (exit code ${exitCode})` : state,
    role ?? kind,
    headline(phase, 40),
    kind === "agent" ? formatUsage(usage) : "",
    label,
  ]);
  return rows.length === 0 ? [] : table([["TASK", "STATE", "ROLE", "PHASE", "USAGE", "LABEL"], ...rows]);
}
