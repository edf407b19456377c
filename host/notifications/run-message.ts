// The words of a notification about a run or a session.

import { placeOf, standing } from "../../protocol/findings/finding.js";
import type { InboxEntry } from "../../protocol/runs/control.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { formatCount, headline, plural, someOf } from "../../protocol/text.js";
import { resumeCommand } from "../../protocol/wording/runs.js";
import { formatUsage, tokensOf } from "../../protocol/work/usage.js";
import type { Notification, NotificationDraft } from "./notification.js";

const LISTED = 3;
const ITEM_WIDTH = 200;

type RunEventName = Exclude<Notification["event"], "notice">;

export interface RunNews {
  event: RunEventName;
  report: RunReport;
  /** Why it is paused or interrupted. */
  reason?: string;
  inbox: InboxEntry[];
}

const HEADLINES: Record<RunEventName, string> = {
  waiting: "waits for you",
  paused: "is paused",
  interrupted: "was interrupted",
  completed: "completed",
  partial: "ended with only part of its work done",
  failed: "failed",
  stopped: "was stopped",
};

function list(heading: string, items: string[]): string[] {
  if (items.length === 0) return [];
  const more = items.length - LISTED;
  return [
    `${heading}:`,
    ...items.slice(0, LISTED).map((item) => `- ${item}`),
    ...(more > 0 ? [`- and ${formatCount(more)} more`] : []),
  ];
}

function itemText({ id, kind, label, text, choices }: InboxEntry): string {
  const options = choices ? ` (${someOf(choices, 5)})` : "";
  // A question's label is usually its own text.
  const asker = kind === "approval" ? ` (${headline(label, 40)})` : "";
  return `${kind} ${id}${asker}: ${headline(text, ITEM_WIDTH)}${options}`;
}

function findingLines({ findings, baseline, gate, status }: RunReport): string[] {
  const found = standing(findings).filter((one) => one.baseline !== "known");
  const lines = list(
    plural(found.length, baseline ? "new finding" : "finding"),
    found.map((one) => `${one.severity}, ${one.status}: ${headline(one.title, ITEM_WIDTH)} (${placeOf(one)})`),
  );
  if (status !== "completed") return lines;
  if (baseline)
    lines.push(`${found.length === 0 ? "No new findings. " : ""}Fixed since the baseline: ${baseline.fixed.length}.`);
  if (gate)
    lines.push(
      `The gate ${gate.passed ? "passed" : "failed"}, with ${plural(gate.blocking.length, "finding")} of ${gate.failOn} severity or above.`,
    );
  return lines;
}

function resultLines(report: RunReport): string[] {
  const { failures, stale } = report;
  return [
    // The script's own error is recorded last but explains the most.
    ...list(
      plural(failures.length, "failure"),
      failures.toReversed().map(({ label, error }) => `${headline(label, 40)}: ${headline(error, ITEM_WIDTH)}`),
    ),
    ...(stale.length > 0 ? [`Stale, since their files have changed: ${someOf(stale.map(({ label }) => label))}`] : []),
    ...findingLines(report),
  ];
}

/** A message shortens what an approval is for, so it leads to the inbox, which shows all of it, and not to `approve`. */
function nextStep({ event, report: { runId, paused, failures } }: RunNews): { purpose: string; command: string } {
  const resume = `stepflow resume ${runId}`;
  if (event === "waiting") return { purpose: "decide", command: `stepflow inbox ${runId}` };
  if (event === "completed") return { purpose: "see its result", command: `stepflow show ${runId}` };
  if (event === "partial" && failures.length === 0)
    return { purpose: "run the stale calls again", command: `${resume} --stale rerun` };
  if (event === "partial" || event === "failed") return { purpose: "go on once the cause is mended", command: resume };
  return { purpose: "continue it", command: resumeCommand(runId, paused?.flags) };
}

export function runMessage(news: RunNews, projectName: string): Omit<NotificationDraft, "key" | "project"> {
  const { event, report, reason, inbox } = news;
  const { runId, usage, agents, gate } = report;
  const { purpose, command } = nextStep(news);
  const verdict = event === "completed" && gate?.passed === false ? ", but failed its gate" : "";
  const counts = agents.total > 0 ? `, ${agents.completed} of ${plural(agents.total, "agent")} completed` : "";
  return {
    event,
    runId,
    usage,
    ...(event === "completed" && gate && { gate }),
    command,
    title: `${projectName}: ${runId} ${HEADLINES[event]}${verdict}`,
    lines: [
      ...(reason ? [reason] : []),
      ...list(`${plural(inbox.length, "item")} in the inbox`, inbox.map(itemText)),
      ...(event === "waiting" ? [] : resultLines(report)),
      `Cost: ${tokensOf(usage) > 0 ? formatUsage(usage) : "nothing"}${counts}`,
      `To ${purpose}: ${command}`,
      `To open its page: stepflow dashboard ${runId}`,
    ],
  };
}
