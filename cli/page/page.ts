import type { RunSnapshot } from "../../client/run-snapshot.js";
import type { RunReport } from "../../protocol/runs/run.js";
import type { RunStatus } from "../../protocol/runs/status.js";
import { excerpt, formatCount, formatDuration } from "../../protocol/text.js";
import { formatCost, formatUsage, tokensOf } from "../../protocol/work/usage.js";
import { localTime } from "../views/format.js";
import { messageLine } from "../views/progress-lines.js";
import { BRANCH_NOTES, REHEARSAL_NOTE } from "../views/summary.js";
import { valueText } from "../views/transcript.js";
import { findingsSection } from "./findings.js";
import { type Html, html } from "./html.js";
import { STYLE } from "./style.js";
import { type Span, timeline } from "./timeline.js";

const PANEL_CHARS = 2_000_000;

/** The page has no script, and can load nothing. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

const STATUS_TONES: Record<RunStatus, string> = {
  completed: "good",
  partial: "caution",
  paused: "caution",
  waiting: "caution",
  running: "busy",
  failed: "bad",
  interrupted: "bad",
  stopped: "idle",
};

function header({ report, description, model, createdAt }: RunSnapshot, { from, to }: Span): Html {
  const { name, runId, status, rehearsal, paused, agents, usage, saved } = report;
  const figures = {
    "Agents completed": `${agents.completed} of ${agents.total}`,
    Failures: report.failures.length,
    Tokens: formatCount(tokensOf(usage)),
    Cost: formatCost(usage) || "price unknown",
    ...(tokensOf(saved) > 0 && { "Saved by reuse": formatUsage(saved) }),
    Time: formatDuration(to - from),
  };
  const notes = [description, rehearsal && REHEARSAL_NOTE, paused?.reason];
  return html`<h1>${name} <span class="status ${STATUS_TONES[status]}">${status}</span></h1>
${notes.map((note) => note && html`<p>${note}</p>`)}
<p class="faint">${[runId, localTime(createdAt), !rehearsal && model].filter(Boolean).join(" · ")}</p>
<dl>${Object.entries(figures).map(([term, value]) => html`<div><dt>${term}</dt><dd>${value}</dd></div>`)}</dl>\n`;
}

function list(title: string, items: Html[]): Html {
  return html`${items.length > 0 && html`<h2>${title}</h2><ul class="panel">${items.map((item) => html`<li>${item}</li>`)}</ul>\n`}`;
}

function panel(title: string, text: string): Html {
  return html`${text !== "" && html`<h2>${title}</h2><pre class="panel" id="${title.toLowerCase()}">\n${excerpt(text, PANEL_CHARS)}</pre>\n`}`;
}

function failureItem({ task, label, error }: RunReport["failures"][number]): Html {
  return html`${task === null ? label : html`<a href="#task-${task}">${label}</a>`}<pre>${error}</pre>`;
}

export function* page(snapshot: RunSnapshot): Generator<Html> {
  const { report, events } = snapshot;
  const isLive = report.status === "running" || report.status === "waiting";
  const from = events[0]?.at ?? Date.parse(snapshot.createdAt);
  const runSpan = { from, to: isLive ? Date.now() : events.reduce((latest, { at }) => Math.max(latest, at), from) };
  yield html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>${report.runId}: ${report.status}</title>
<style>${STYLE}</style></head><body>\n`;
  yield header(snapshot, runSpan);
  yield list("Failures", report.failures.map(failureItem));
  yield list(
    "Stale results",
    report.stale.map(({ files, ...call }) => failureItem({ ...call, error: files.join("\n") })),
  );
  yield list(
    "Refused actions",
    report.refusals.map(({ action, reason, ...task }) => failureItem({ ...task, error: `${action}: ${reason}` })),
  );
  yield list(
    "Warnings",
    report.warnings.map((text) => html`<pre>${text}</pre>`),
  );
  yield findingsSection(report);
  yield panel("Result", report.value === null ? "" : valueText(report.value));
  yield panel("Changes", report.changes.join("\n"));
  yield list(
    "Branches",
    report.branches.map(({ name, state }) => html`<code>${name}</code> (${BRANCH_NOTES[state]})`),
  );
  yield* timeline(snapshot, runSpan);
  yield panel(
    "Log",
    events.flatMap((event) => (event.type === "log" ? event.text : (messageLine(event) ?? []))).join("\n"),
  );
  yield html`</body></html>\n`;
}
