import type { RunDetails } from "../../client/inspect.js";
import { NO_PHASE } from "../../protocol/runs/phases.js";
import type { Failure, TaskProgress } from "../../protocol/runs/progress.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { hasReturned } from "../../protocol/runs/status.js";
import { formatCount, headline, plural, someOf } from "../../protocol/text.js";
import { findingLines, gateLine, refusalLines, warningLines } from "../../protocol/wording/findings.js";
import { indent, listed } from "../../protocol/wording/format.js";
import { BRANCH_NOTES, resumeCommand } from "../../protocol/wording/runs.js";
import { stateOf } from "../../protocol/wording/tasks.js";
import type { StaleCall } from "../../protocol/work/changes.js";
import { shortId } from "../../protocol/work/tasks.js";
import { formatUsage, sumUsage, tokensOf, usageSince } from "../../protocol/work/usage.js";
import { savingLines } from "./savings.js";
import { table } from "./table.js";

function agentCounts({ agents }: RunReport, { tasks }: RunDetails): string {
  const repaired = tasks.filter((task) => task.repaired).length;
  const counts = Object.entries({
    completed: agents.completed,
    failed: agents.failed,
    canceled: tasks.filter(({ kind, state }) => kind === "agent" && state === "canceled").length,
    reused: agents.reused,
    "repaired to fit the schema": repaired,
  });
  const shown = counts.filter(([, count]) => count > 0).map(([name, count]) => `${formatCount(count)} ${name}`);
  return plural(agents.total, "agent") + (shown.length > 0 ? ` (${shown.join(", ")})` : "");
}

function jobCounts({ tasks }: RunDetails): string[] {
  const jobs = tasks.filter(({ kind }) => kind === "job");
  const nonZero = jobs.filter(({ exitCode }) => exitCode).length;
  return jobs.length === 0 ? [] : [plural(jobs.length, "job") + (nonZero > 0 ? ` (${nonZero} exited non-zero)` : "")];
}

function nextStep(
  { runId, status, rehearsal, paused, failures, stale }: RunReport,
  { runningCommands, tasks, queue }: RunDetails,
): string[] {
  const resume = `stepflow resume ${runId}`;
  if (status === "interrupted" && queue !== undefined)
    return [`It goes on once the queue ${queue} has a worker: stepflow worker`];
  if (status === "partial" && failures.length === 0 && stale.length > 0)
    return [`To run the stale calls again: ${resume} --stale rerun. To accept them: ${resume} --stale keep`];
  switch (status) {
    case "completed":
      return [
        rehearsal ? "To run it for real, leave out --rehearse." : `To look through it: stepflow show ${runId} --html`,
      ];
    case "running":
      return [`To follow it: stepflow attach ${runId}`];
    case "waiting":
      return ["To see what it waits for: stepflow inbox"];
    case "failed":
    case "partial":
      // A plain resume does not help if the script itself failed or made a rejected call: it would fail again.
      return failures.some(({ task }) => task !== null) && !tasks.some(({ state }) => state === "rejected")
        ? [`To retry what failed: ${resume}`]
        : [
            `To go on once the cause is mended: ${resume} (add --script <file> for an edited script, or --rerun <task> to discard a result)`,
          ];
    default:
      return [
        ...(runningCommands > 0
          ? [`Still running: ${plural(runningCommands, "command")}. To end the run with them: stepflow stop ${runId}`]
          : []),
        `To continue it: ${resumeCommand(runId, paused?.flags)}`,
      ];
  }
}

/** The most tasks that are listed by name under one failure cause. */
const MAX_NAMED = 20;

export function failureLines(failures: Failure[]): string[] {
  const byCause = new Map<string, string[]>();
  for (const { task, label, error } of failures) {
    const names = byCause.get(error) ?? [];
    names.push(task ? `${label} [${shortId(task)}]` : label);
    byCause.set(error, names);
  }
  const lines = [...byCause].flatMap(([error, names]) => {
    const cause = indent(error, "    ").trimStart();
    if (names.length === 1) return [`  - ${names[0]}: ${cause}`];
    const more = names.length > MAX_NAMED ? [`and ${names.length - MAX_NAMED} more, which --json lists`] : [];
    return [
      `  - ${names.length} times: ${cause}`,
      ...[...names.slice(0, MAX_NAMED), ...more].map((name) => `      ${name}`),
    ];
  });
  return lines.length > 0 ? [`${plural(failures.length, "failure")}:`, ...lines] : [];
}

const MAX_PATHS = 10;

export function pathLines(paths: string[], shown = MAX_PATHS): string[] {
  const more = paths.length > shown ? [`  and ${formatCount(paths.length - shown)} more`] : [];
  return [...paths.slice(0, shown).map((path) => `  - ${headline(path, 200)}`), ...more];
}

export function changeLines(id: string, changes: string[]): string[] {
  if (changes.length === 0) return [];
  const title = `${plural(changes.length, "file")} changed (stepflow diff ${id}, stepflow undo ${id}):`;
  return [title, ...pathLines(changes)];
}

function staleLines(stale: StaleCall[]): string[] {
  const title = `${plural(stale.length, "stale result")}, whose files have changed since:`;
  return listed(title, stale, ({ task, label, files }) => [`  - ${label} [${shortId(task)}]: ${someOf(files)}`]);
}

/** Empty for a run without phases. A rehearsal spends nothing, so it has no cost column. */
function phaseTable({ phases, usage, rehearsal }: RunReport): string[] {
  if (phases.every(({ title }) => title === null)) return [];
  const hasJobs = phases.some(({ jobs }) => jobs > 0);
  const row = (title: string, agents: string, jobs: string, cost: string): string[] => [
    `  ${title}`,
    agents,
    ...(hasJobs ? [jobs] : []),
    ...(rehearsal ? [] : [cost]),
  ];
  const rest = usageSince(sumUsage(phases.map((phase) => phase.usage)), usage);
  return table([
    row("PHASE", "AGENTS", "JOBS", "COST"),
    ...phases.map((phase) =>
      row(headline(phase.title ?? NO_PHASE, 40), `${phase.agents}`, `${phase.jobs}`, formatUsage(phase.usage)),
    ),
    ...(tokensOf(rest) > 0 ? [row("(earlier passes)", "", "", formatUsage(rest))] : []),
  ]);
}

export function summaryLines(report: RunReport, details: RunDetails, printedWarnings: string[] = []): string[] {
  const { runId, status, rehearsal, usage, failures, refusals, branches, paused } = report;
  const refused = refusals.length > 0 ? [`${plural(refusals.length, "action")} refused`] : [];
  return [
    `${rehearsal ? "Rehearsal" : "Run"} ${runId}: ${status}. ${[agentCounts(report, details), ...jobCounts(details), ...refused, formatUsage(usage)].join(", ")}.`,
    ...savingLines(details),
    ...(paused ? [paused.reason] : []),
    ...failureLines(failures),
    ...staleLines(report.stale),
    ...refusalLines(refusals),
    ...warningLines(report, printedWarnings),
    ...findingLines(report),
    ...phaseTable(report),
    ...changeLines(runId, report.changes),
    ...(branches.length > 0 ? ["Branches:"] : []),
    ...branches.map(({ name, state }) => `  - ${name} (${BRANCH_NOTES[state]})`),
    `${hasReturned(status) ? "Result" : "Records"}: ${details.savedAt}`,
    ...nextStep(report, details),
    ...[gateLine(report) ?? []].flat(),
  ];
}

export function taskTable(tasks: TaskProgress[]): string[] {
  const rows = tasks.map((task) => [
    shortId(task.id),
    stateOf(task),
    headline(task.role ?? task.kind, 40),
    headline(task.phase ?? "", 40),
    task.kind === "agent" ? formatUsage(task.usage) : "",
    task.label,
  ]);
  return rows.length === 0 ? [] : table([["TASK", "STATE", "ROLE", "PHASE", "USAGE", "LABEL"], ...rows]);
}
