import { listRuns, readDetails, readTask } from "../../client/inspect.js";
import { openRun } from "../../client/runs/run.js";
import { identify } from "../../client/sessions/listing.js";
import { UsageError } from "../../protocol/errors.js";
import type { RunHeader } from "../../protocol/runs/listings.js";
import { hasReturned } from "../../protocol/runs/status.js";
import { headline } from "../../protocol/text.js";
import { localTime } from "../../protocol/wording/format.js";
import { outputSoFar, sectionLines, sectionsOf } from "../../protocol/wording/transcript.js";
import { formatUsage } from "../../protocol/work/usage.js";
import type { JsonFlag, PluginFlags } from "../outcome.js";
import { print, printJson, printResult, say, showWarnings } from "../terminal.js";
import { NO_RUNS, statusText } from "../views/history.js";
import { summaryLines, taskTable } from "../views/summary.js";
import { table } from "../views/table.js";

export interface ShowFlags extends JsonFlag {
  html?: string | true;
  result?: boolean;
}

const RECENT_RUNS = 10;

function runTable(listed: RunHeader[]): string[] {
  const rows = listed.map((run) => [run.runId, statusText(run), localTime(run.createdAt), headline(run.name, 60)]);
  return table([["RUN", "STATUS", "STARTED", "NAME"], ...rows]);
}

export async function workflows({ json, pluginDir }: PluginFlags): Promise<void> {
  const { listScripts } = await import("../../client/saved.js");
  const { scripts, problems: broken } = listScripts({ cwd: process.cwd(), pluginDirs: pluginDir });
  const { runs: all, problems } = listRuns(process.cwd());
  const recent = all.slice(0, RECENT_RUNS);
  showWarnings([...broken, ...problems]);
  if (json) return printJson({ scripts, runs: recent });
  const rows = scripts.map(({ name, source, description }) => [headline(name, 80), source, headline(description, 120)]);
  print(
    ...table([["SCRIPT", "SOURCE", "DESCRIPTION"], ...rows]),
    "For a script's args: stepflow run <script> --help",
    "",
    ...(all.length > 0 ? runTable(recent) : [NO_RUNS]),
  );
  if (all.length > recent.length) print(`\`stepflow runs\` lists all ${all.length}.`);
}

async function showTask(run: string, reference: string, { json }: JsonFlag): Promise<void> {
  const task = await readTask(process.cwd(), run, reference);
  if (json) return printJson(task);
  print(
    `Task ${task.id} (${task.role ?? task.kind}): ${task.state}. ${formatUsage(task.usage)}.`,
    ...sectionLines([...sectionsOf(task.transcript), ...outputSoFar(task.output)]),
  );
}

async function showResult(id: string, isSession: boolean): Promise<void> {
  const source = isSession ? (await import("../../client/sessions/session.js")).Session.open(id) : openRun(id);
  const { status, value } = source.report();
  const subject = isSession ? `The latest turn of ${id}` : `Run ${id}`;
  if (value === null) {
    const cause = hasReturned(status) ? "it returned nothing" : `its status is ${status}`;
    say(`Error: ${subject} has no result: ${cause}. For its summary: stepflow show ${id}`);
    process.exitCode = 1;
    return;
  }
  if (status !== "completed") say(`Warning: ${subject} is ${status}. For the causes: stepflow show ${id}`);
  printResult(value);
}

export async function show(reference: string, task: string | undefined, flags: ShowFlags): Promise<void> {
  const { id, isSession } = identify(process.cwd(), reference);
  if (flags.result) {
    if (task !== undefined) throw new UsageError("--result prints the whole run's result, so leave the task out.");
    return showResult(id, isSession);
  }
  if (flags.html !== undefined) {
    if (task !== undefined) throw new UsageError("--html shows the whole run, so leave the task out.");
    return (await import("../saved-page.js")).writePage(id, flags.html);
  }
  if (task !== undefined) return showTask(id, task, flags);
  if (isSession) return (await import("./session.js")).showSession(id, flags);
  const run = openRun(id);
  const report = run.report();
  if (flags.json) return printJson(report);
  const details = readDetails(process.cwd(), run.id);
  const sections = [summaryLines(report, details), taskTable(details.tasks)].filter((lines) => lines.length > 0);
  print(sections.map((lines) => lines.join("\n")).join("\n\n"));
  if (report.value === null) return;
  print("");
  if (typeof report.value === "string") print(report.value.trimEnd());
  else printResult(report.value);
}
