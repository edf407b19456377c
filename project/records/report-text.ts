import type { RunReport } from "../../protocol/runs/run.js";
import { RESULT_CHARS } from "../../protocol/sessions/channels.js";
import { asData } from "../../protocol/sessions/markup.js";
import { excerpt, headline, plural } from "../../protocol/text.js";
import { tokensOf } from "../../protocol/work/usage.js";
import type { RunFolder } from "./run-folder.js";

const FAILURES_SHOWN = 20;

export function valueText({ value }: RunReport): string {
  return value === null ? "" : typeof value === "string" ? value : JSON.stringify(value);
}

/** How a run stands, for the model that has asked for it. */
export function reportText(folder: RunFolder, report: RunReport): string {
  const { runId, status, agents, usage, failures, branches } = report;
  const failed = failures.slice(0, FAILURES_SHOWN).map(({ label, error }) => `- ${label}: ${headline(error, 500)}`);
  const counts = `${agents.completed} of ${plural(agents.total, "agent")} completed, ${plural(tokensOf(usage), "token")}`;
  const retry = `To retry what failed at no cost for what did not, call workflow with resumeFromRunId "${runId}", and a corrected script if it was at fault.`;
  const result = excerpt(valueText(report), RESULT_CHARS);
  return [
    `Run ${runId}: ${status}. ${counts}.`,
    ...(failed.length > 0 ? [`${plural(failures.length, "failure")}:`, asData(failed.join("\n"))] : []),
    ...(status === "failed" || status === "partial" ? [retry] : []),
    ...(status === "stopped" ? ["It was stopped. Do not start it again unless the user asks."] : []),
    ...branches.map(({ name, state }) => `Branch ${name}: ${state}`),
    ...(result === "" ? [] : [`Its result, all of which is in ${folder.file("result")}:`, asData(result)]),
  ].join("\n");
}
