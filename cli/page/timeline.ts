import type { RunSnapshot } from "../../client/run-snapshot.js";
import { NO_PHASE, type Phase } from "../../protocol/runs/phases.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import { excerpt, formatCount, formatDuration, plural } from "../../protocol/text.js";
import { shortId } from "../../protocol/work/tasks.js";
import { formatCost, tokensOf, type Usage } from "../../protocol/work/usage.js";
import { stateOf } from "../views/summary.js";
import { type Section, sectionsOf } from "../views/transcript.js";
import { type Html, html } from "./html.js";

/** The total size of the transcripts on one page, limited so that a browser can open it. */
const PAGE_CHARS = 30_000_000;

const SECTION_TONES = { input: "busy", reply: "caution", output: "idle", error: "bad", result: "good" };

export interface Span {
  from: number;
  to: number;
}

function toneOf({ state, error, exitCode, health = "ok" }: TaskProgress): string {
  if (error !== undefined) return "bad";
  if (exitCode || health !== "ok" || state.endsWith("required")) return "caution";
  return state === "completed" ? "good" : state === "working" ? "busy" : "idle";
}

function spanOf(tasks: TaskProgress[], runSpan: Span): Span | undefined {
  const span = { from: Infinity, to: 0 };
  for (const { startedAt, endedAt = runSpan.to } of tasks) {
    if (startedAt === undefined) continue;
    span.from = Math.min(span.from, startedAt);
    span.to = Math.max(span.to, endedAt);
  }
  return span.to > 0 ? span : undefined;
}

/** A row's bar, time, tokens and cost. `instead` is shown if there is no bar. */
function metricCells(span: Span | undefined, runSpan: Span, usage: Usage, instead = ""): Html {
  const share = (ms: number): string => ((100 * ms) / (runSpan.to - runSpan.from || 1)).toFixed(2);
  const bar =
    span && html`<i style="left:${share(span.from - runSpan.from)}%;width:${share(span.to - span.from)}%"></i>`;
  const [tokens, cost] = tokensOf(usage) > 0 ? [formatCount(tokensOf(usage)), formatCost(usage)] : [];
  return html`<span class="track">${bar ?? instead}</span><span>${span && formatDuration(span.to - span.from)}</span><span>${tokens}</span><span>${cost}</span>`;
}

/** The length to which the longest texts must be cut, for all of them to fit in `room`. */
function maxTextLength(lengths: number[], room: number): number {
  let left = room;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return Math.max(200, share);
    left -= length;
  }
  return Infinity;
}

function steps(sections: Section[], room: number, command: string): Html {
  const limit = maxTextLength(
    sections.flatMap(({ parts }) => parts.map(({ text }) => text.length)),
    room,
  );
  return html`${sections.map(
    ({ kind, title, parts }) =>
      html`<div class="step ${SECTION_TONES[kind]}"><h4>${title}</h4>${parts.map(
        ({ type, text }) => html`<pre class="${type}">\n${excerpt(text, limit)}</pre>`,
      )}</div>`,
  )}${limit < Infinity && html`<p class="faint">Long texts are cut. For all of them: <code>${command}</code></p>`}`;
}

function taskRow({ report, transcript }: RunSnapshot, task: TaskProgress, runSpan: Span, room: number): Html {
  const { id, label, role, kind, usage, reused, error } = task;
  const state = stateOf(task);
  const command = `stepflow show ${report.runId} ${shortId(id)}`;
  return html`<details class="${toneOf(task)}${error !== undefined && " failed"}"><summary class="row"><span title="${label}">${task.parent !== undefined && "↳ "}${state !== "completed" && html`<b>${state}</b> `}${label}</span>${metricCells(spanOf([task], runSpan), runSpan, usage, reused ? "reused" : "")}</summary>
<div class="steps" id="task-${id}"><p class="faint">${shortId(id)} · ${role ?? kind} · ${state}${task.repaired && " · repaired to fit the schema"}</p>${steps(sectionsOf(transcript(id)), room, command)}</div></details>\n`;
}

function phaseRow({ title, tasks, failed, usage }: Phase, runSpan: Span): Html {
  return html`<div class="row phase idle"><h3>${title ?? NO_PHASE} <span class="faint">${plural(tasks.length, "task")}${failed > 0 && `, ${failed} failed`}</span></h3>${metricCells(spanOf(tasks, runSpan), runSpan, usage)}</div>\n`;
}

/** Yields one chunk per task, so that only one transcript is in memory at a time. */
export function* timeline(snapshot: RunSnapshot, runSpan: Span): Generator<Html> {
  const { phases } = snapshot;
  const count = phases.reduce((sum, { tasks }) => sum + tasks.length, 0);
  if (count === 0) return;
  const ticks = [0, 1, 2, 3, 4].map(
    (tick) => html`<span>${formatDuration(((runSpan.to - runSpan.from) * tick) / 4)}</span>`,
  );
  const filter = html` <label><input type="checkbox" id="only-failed"> Only those that failed</label>`;
  yield html`<h2>Timeline</h2><p class="faint">Open a task for its transcript.${phases.some(({ failed }) => failed > 0) && filter}</p>
<div class="row axis"><span></span><span>${ticks}</span><span>Time</span><span>Tokens</span><span>Cost</span></div>\n`;
  for (const phase of phases) {
    yield phaseRow(phase, runSpan);
    for (const task of phase.tasks) yield taskRow(snapshot, task, runSpan, PAGE_CHARS / count);
  }
}
