import { listRuns, readDetails, readTask } from "../../client/inspect.js";
import { openRun } from "../../client/runs/run.js";
import { identify } from "../../client/sessions/listing.js";
import { headline } from "../../protocol/text.js";
import { print, printJson, printResult, say, showNotice } from "../terminal.js";
import { formatUsage, localTime, table } from "../views/format.js";
import { summaryLines, taskTable } from "../views/summary.js";
import { transcriptLines } from "../views/transcript.js";

export interface JsonFlag {
  json?: boolean;
}

export function runs({ json }: JsonFlag): void {
  const { runs: listed, problems } = listRuns(process.cwd());
  for (const text of problems) showNotice({ kind: "warning", text });
  const rows = listed.map(({ runId, status, rehearsal, createdAt, name }) => [
    runId,
    rehearsal ? `${status} (rehearsal)` : status,
    localTime(createdAt),
    headline(name, 60),
  ]);
  if (json) printJson(listed);
  else if (rows.length > 0) print(...table([["RUN", "STATUS", "STARTED", "NAME"], ...rows]));
  else say("This project has no runs yet. Try one: stepflow run audit --rehearse");
}

function showTask(run: string, reference: string, { json }: JsonFlag): void {
  const task = readTask(process.cwd(), run, reference);
  if (json) printJson(task);
  else
    print(
      `Task ${task.id} (${task.role ?? task.kind}): ${task.state}. ${formatUsage(task.usage)}.`,
      ...transcriptLines(task.transcript),
    );
}

export async function show(reference: string, task: string | undefined, flags: JsonFlag): Promise<void> {
  const { id, isSession } = identify(process.cwd(), reference);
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
