import { placeOf, standing } from "../../protocol/findings/finding.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { RESULT_CHARS } from "../../protocol/sessions/channels.js";
import { asData } from "../../protocol/sessions/markup.js";
import { excerpt, headline, plural, someOf } from "../../protocol/text.js";
import { tokensOf } from "../../protocol/work/usage.js";
import type { RunFolder } from "./run-folder.js";

const NAMES_SHOWN = 20;

export function valueText({ value }: RunReport): string {
  return value === null ? "" : typeof value === "string" ? value : JSON.stringify(value);
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? [title, asData(lines.slice(0, NAMES_SHOWN).join("\n"))] : [];
}

/** A run's status and result, as text for the model that asked for it. */
export function reportText(folder: RunFolder, report: RunReport): string {
  const { runId, status, agents, usage, saved, failures, stale, changes, branches } = report;
  const failed = failures.map(({ label, error }) => `- ${label}: ${headline(error, 500)}`);
  const counts = `${agents.completed} of ${plural(agents.total, "agent")} completed, ${plural(tokensOf(usage), "token")}`;
  const retry = `To retry what failed at no cost for what did not, call workflow with resumeFromRunId "${runId}", and a corrected script if it was at fault.`;
  const outdated = stale.map(({ label, files }) => `- ${label}: ${someOf(files)}`);
  const staleNote = `These results may no longer be true, since their files have changed. The user can run them again with \`stepflow resume ${runId} --stale rerun\`:`;
  const found = standing(report.findings).map(
    (one) => `- ${one.severity}, ${one.status}: ${headline(one.title, 200)} (${placeOf(one)})`,
  );
  const refused = report.refusals.map(({ label, action, reason }) => `- ${label}, ${action}: ${reason}`);
  const result = excerpt(valueText(report), RESULT_CHARS);
  return [
    `Run ${runId}: ${status}. ${counts}.`,
    ...(tokensOf(saved) > 0
      ? [`Replies of earlier runs were reused, which saved ${plural(tokensOf(saved), "token")}.`]
      : []),
    ...section(`${plural(failures.length, "failure")}:`, failed),
    ...(status === "failed" || (status === "partial" && failures.length > 0) ? [retry] : []),
    ...section(staleNote, outdated),
    ...section(`It was refused ${plural(refused.length, "action")}:`, refused),
    ...section(`Of ${plural(report.findings.length, "finding")}, code could not refute ${found.length}:`, found),
    ...(changes.length > 0 ? ["It changed these files:", asData(someOf(changes, NAMES_SHOWN))] : []),
    ...(status === "stopped" ? ["It was stopped. Do not start it again unless the user asks."] : []),
    ...branches.map(({ name, state }) => `Branch ${name}: ${state}`),
    ...(result === "" ? [] : [`Its result, all of which is in ${folder.file("result")}:`, asData(result)]),
  ].join("\n");
}
