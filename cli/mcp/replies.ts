import type { CallToolResult } from "@modelcontextprotocol/server";
import { describeRun } from "../../client/runs/for-models.js";
import { listInbox } from "../../client/steer.js";
import type { InboxEntry } from "../../protocol/runs/control.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { EXIT_CODES, isAtWork } from "../../protocol/runs/status.js";
import { asData } from "../../protocol/sessions/markup.js";
import { excerpt, headline, plural } from "../../protocol/text.js";
import { resumeCommand } from "../../protocol/wording/runs.js";
import { inboxLines } from "../views/inbox.js";

const SHOWN = 10;
const ITEM_CHARS = 2000;

/** Replies are text only: if a result also has structured content, some clients hide its text from their model. */
export function reply(text: string, isError = false): CallToolResult {
  return { content: [{ type: "text", text: text.toWellFormed() }], isError };
}

export function inboxText(entries: InboxEntry[]): string {
  const items = entries
    .slice(0, SHOWN)
    .map((entry) =>
      inboxLines({ ...entry, text: excerpt(entry.text, ITEM_CHARS) }, `${entry.label} in ${entry.runId}`),
    );
  return [
    `${plural(entries.length, "item")} in the inbox, for the user alone to decide. Show them the commands, and run none yourself.`,
    asData(items.flat().join("\n")),
  ].join("\n");
}

function nextStep({ runId, status, paused }: RunReport): string | undefined {
  if (paused) {
    const command = resumeCommand(runId, paused.flags);
    return `It is paused:\n${asData(paused.reason)}\nTell the user. To continue it: ${command}`;
  }
  if (status === "interrupted") return "Its worker has gone, and no finished work is lost. resume_run continues it.";
  if (!isAtWork(status)) return undefined;
  return `It has no result yet, and goes on by itself. To wait for that, call show_run with run "${runId}" and wait true.`;
}

/** With `isOutcome`, the reply is an error whenever `stepflow run` would exit with a non-zero code. */
export function runReply(cwd: string, run: string, { warnings = [] as string[], isOutcome = false }): CallToolResult {
  const { report, text } = describeRun(cwd, run);
  const inbox = listInbox(cwd, report.runId);
  const distinct = [...new Set(warnings)];
  const shown = distinct.slice(0, SHOWN).map((warning) => `- ${headline(warning, 500)}`);
  const parts = [
    text,
    shown.length > 0 && `${plural(distinct.length, "warning")}:\n${asData(shown.join("\n"))}`,
    inbox.length > 0 && inboxText(inbox),
    nextStep(report),
  ];
  return reply(parts.filter(Boolean).join("\n"), isOutcome && EXIT_CODES[report.status] !== 0);
}
