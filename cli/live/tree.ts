import { visibleWidth } from "@earendil-works/pi-tui";
import type { RunFeed } from "../../client/runs/feed.js";
import { NO_PHASE, type Phase } from "../../protocol/runs/phases.js";
import type { TaskProgress } from "../../protocol/runs/progress.js";
import { projectUsage } from "../../protocol/runs/projection.js";
import { formatCount, headline } from "../../protocol/text.js";
import { compact } from "../../protocol/wording/format.js";
import { statusText } from "../../protocol/wording/tasks.js";
import { formatCost, sumUsage, tokensOf, type Usage } from "../../protocol/work/usage.js";
import { accent, bad, bold, caution, clip, dim, good, sanitize } from "../views/style.js";
import { elapsed, isUnhealthy, spinner, styleOf, wholeSeconds } from "../views/task-style.js";
import { type Outline, type Row, rowsOf, visibleRows } from "./rows.js";

export interface Frame {
  width: number;
  height: number;
  now: number;
}

type RunState = Pick<RunFeed, "progress" | "phases" | "activities" | "startedAt" | "hold">;

/** Wider rows are hard to follow from one end to the other. */
const MAX_WIDTH = 140;

function cell(text: string, width: number): string {
  const clipped = clip(text, Math.max(0, width));
  return clipped + " ".repeat(Math.max(0, width - visibleWidth(clipped)));
}

function line(text: string): string {
  return sanitize(headline(text, MAX_WIDTH));
}

function phaseMark({ tasks, ended, failed }: Phase, now: number): string {
  if (tasks.length === 0) return dim("○");
  return ended < tasks.length ? spinner(now) : failed > 0 ? bad("✗") : good("✓");
}

function bar({ tasks, ended, failed }: Phase, width: number): string {
  const full = Math.floor((width * ended) / (tasks.length || 1));
  const red = Math.min(full, Math.ceil((width * failed) / (tasks.length || 1)));
  return good("━".repeat(full - red)) + bad("━".repeat(red)) + dim("─".repeat(width - full));
}

function phaseTime({ tasks, ended }: Phase, now: number): string {
  let [first, last] = [Infinity, 0];
  for (const { startedAt = Infinity, endedAt = 0 } of tasks) {
    first = Math.min(first, startedAt);
    last = Math.max(last, endedAt);
  }
  return first === Infinity ? "" : wholeSeconds((ended < tasks.length ? now : last) - first);
}

function taskMark(task: TaskProgress, now: number): string {
  if (isUnhealthy(task)) return styleOf(task)("!");
  if (task.state === "working") return spinner(now);
  if (task.state.endsWith("required")) return caution("?");
  return task.error !== undefined ? bad("✗") : task.state === "completed" ? good("✓") : dim("·");
}

/** Fits the tree's rows to the terminal's width: a name, a status, and tokens, cost and time if there is room. */
class Layout {
  private readonly run: RunState;
  private readonly now: number;
  private readonly costWidth: number;
  private readonly hasFigures: boolean;
  private readonly nameWidth: number;
  private readonly middleWidth: number;

  constructor(run: RunState, shown: Row[], { width, now }: Frame) {
    this.run = run;
    this.now = now;
    this.hasFigures = width >= 56;
    this.costWidth = shown.some(({ phase }) => phase.usage.costUsd) ? 9 : 0;
    const rest = Math.min(width, MAX_WIDTH) - 2 - (this.hasFigures ? 18 + this.costWidth : 0);
    this.nameWidth = Math.floor(rest * 0.42);
    this.middleWidth = rest - this.nameWidth - 1;
  }

  draw({ phase, task }: Row, isSelected: boolean): string {
    const [name, middle, figures] = task ? this.taskCells(task) : this.phaseCells(phase);
    const columns = `${cell(name, this.nameWidth)} ${cell(middle, this.middleWidth)}${this.hasFigures ? figures : ""}`;
    return `${isSelected ? accent("›") : " "} ${columns}`.trimEnd();
  }

  private figures(usage: Usage, time: string): string {
    const [tokens, cost] = tokensOf(usage) > 0 ? [compact(tokensOf(usage)), formatCost(usage)] : ["", ""];
    return tokens.padStart(6) + (this.costWidth > 0 ? cost.padStart(this.costWidth) : "") + time.padStart(12);
  }

  private phaseCells(phase: Phase): [string, string, string] {
    const { title, tasks, ended, failed, usage } = phase;
    const name = `${phaseMark(phase, this.now)} ${(tasks.length > 0 ? bold : dim)(line(title ?? NO_PHASE))}`;
    if (tasks.length === 0) return [name, "", ""];
    const counts = `${ended}/${tasks.length}${failed > 0 ? ` ${bad(`${failed} failed`)}` : ""}`;
    const barWidth = Math.max(0, Math.min(24, this.middleWidth - Math.max(16, visibleWidth(counts) + 1)));
    return [name, `${bar(phase, barWidth)} ${counts}`, this.figures(usage, phaseTime(phase, this.now))];
  }

  private taskCells(task: TaskProgress): [string, string, string] {
    const style = task.error === undefined ? styleOf(task) : bad;
    const isPlain = task.state === "working" && !isUnhealthy(task);
    return [
      `${task.parent ? "    " : "  "}${taskMark(task, this.now)} ${style(line(task.label))}`,
      (isPlain ? dim : style)(line(statusText(task, this.run.activities.get(task.id)))),
      dim(this.figures(task.usage, elapsed(task, this.now))),
    ];
  }
}

function headLines({ progress, startedAt, hold }: RunState, now: number): string[] {
  const counts = { working: 0, queued: 0, batched: 0, waiting: 0, unhealthy: 0, done: 0 };
  for (const task of progress.tasks.values()) {
    if (task.endedAt !== undefined) counts.done++;
    else if (task.state === "working") counts[isUnhealthy(task) ? "unhealthy" : "working"]++;
    else if (task.waitsFor) counts.batched++;
    else counts[task.state === "submitted" ? "queued" : "waiting"]++;
  }
  const usage = sumUsage(progress.spending.values());
  const projected = projectUsage(progress);
  const facts = [
    progress.tasks.size === 0 ? "Starting" : bold(`${counts.done}/${progress.tasks.size} done`),
    counts.working > 0 && `${counts.working} working`,
    counts.unhealthy > 0 && caution(`${counts.unhealthy} silent`),
    counts.waiting > 0 && caution(`${counts.waiting} waiting`),
    counts.batched > 0 && `${counts.batched} in batches`,
    counts.queued > 0 && `${counts.queued} queued`,
    tokensOf(usage) > 0 && `${compact(tokensOf(usage))} tokens`,
    tokensOf(usage) > 0 && formatCost(usage),
    projected && `about ${formatCost(projected) || `${compact(Math.round(tokensOf(projected)))} tokens`} in all`,
    startedAt !== undefined && wholeSeconds(now - startedAt),
  ];
  const held =
    hold && hold.until > now && `Holding back for ${wholeSeconds(hold.until - now + 999)}: ${line(hold.reason)}`;
  return [`${spinner(now)} ${facts.filter(Boolean).join(dim(" · "))}`, ...(held ? [caution(held)] : [])];
}

/** The run's totals and its tree, in at most `height` lines. Only the rows that are shown are formatted. */
export function treeLines(run: RunState, outline: Outline, frame: Frame): string[] {
  const head = headLines(run, frame.now);
  const rows = rowsOf(run.phases, outline);
  const room = frame.height - head.length;
  const shown = visibleRows(rows, outline.cursor, Math.max(0, rows.length > room ? room - 1 : room));
  const layout = new Layout(run, shown, frame);
  const hidden = rows.length - shown.length;
  return [
    ...head,
    ...shown.map((row) => layout.draw(row, row.key === outline.cursor)),
    ...(hidden > 0 ? [dim(`    and ${formatCount(hidden)} more`)] : []),
  ].slice(0, Math.max(0, frame.height));
}
