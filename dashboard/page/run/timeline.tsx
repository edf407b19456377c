import { type ReactNode, useMemo } from "react";
import { NO_PHASE } from "../../../protocol/runs/phases.js";
import { formatCount } from "../../../protocol/text.js";
import { sumUsage } from "../../../protocol/work/usage.js";
import type { TaskRow } from "../../api.js";
import type { Run } from "../data/queries.js";
import { formatSpan, formatSpending } from "../parts/format.js";
import { Section } from "../parts/layout.js";
import { groupOf, type Look, StatusIcon, TASK_LOOKS, type Tone } from "../parts/status.js";
import { runLink } from "../route.js";
import { type Bar, packLanes, percentOf, type Span } from "./lanes.js";

const MAX_LANES = 16;
/** In percent of the width. Shorter tasks are widened, so that each can be seen. */
const MIN_WIDTH = 0.25;
/** Later tones are drawn over earlier ones, so that one failure shows among thousands of tasks. */
const TONES: Tone[] = ["idle", "good", "busy", "caution", "bad"];

/** One path for all the bars of a tone. Those that touch in a lane become one, which keeps it short. */
function pathOf(bars: Bar[], whole: Span): string {
  // The gaps between thousands of tasks would be noise.
  const gap = bars.length > 1000 ? 1 : 0;
  const boxes: { lane: number; left: number; right: number }[] = [];
  const latest = new Map<number, (typeof boxes)[number]>();
  for (const { lane, from, to } of bars) {
    const left = Math.min(100 - MIN_WIDTH, percentOf(from, whole));
    const right = Math.max(left + MIN_WIDTH, percentOf(to, whole) - MIN_WIDTH);
    const last = latest.get(lane);
    if (last && left <= last.right + gap) last.right = Math.max(last.right, right);
    else {
      const box = { lane, left, right };
      boxes.push(box);
      latest.set(lane, box);
    }
  }
  return boxes
    .map(({ lane, left, right }) => `M${left.toFixed(2)} ${lane + 0.12}H${right.toFixed(2)}v.76H${left.toFixed(2)}z`)
    .join("");
}

function lookOf(tasks: TaskRow[]): Look {
  const groups = new Set(tasks.map(groupOf));
  const group = (["waiting", "working", "silent", "queued", "failed", "canceled"] as const).find((one) =>
    groups.has(one),
  );
  return TASK_LOOKS[group ?? (tasks.length > 0 ? "completed" : "queued")];
}

function PhaseRow({ title, tasks, whole }: { title: string; tasks: TaskRow[]; whole: Span }): ReactNode {
  const bars = packLanes(tasks, whole, MAX_LANES);
  const lanes = bars.reduce((most, { lane }) => Math.max(most, lane + 1), 1);
  const end = bars.reduce((last, { to }) => Math.max(last, to), 0);
  const ended = tasks.filter(({ endedAt }) => endedAt !== undefined).length;
  const failed = tasks.filter(({ error }) => error !== undefined).length;
  return (
    <>
      <span className="name">
        <StatusIcon look={lookOf(tasks)} />
        <span>
          <strong title={title}>{title}</strong>
          <small>
            {tasks.length === 0 ? "no tasks" : `${formatCount(ended)} of ${formatCount(tasks.length)} ended`}
            {failed > 0 && <span className="state bad">, {formatCount(failed)} failed</span>}
          </small>
        </span>
      </span>
      <span className="track">
        <svg viewBox={`0 0 100 ${lanes}`} preserveAspectRatio="none" height={Math.min(64, 6 + 6 * lanes)} aria-hidden>
          {TONES.map((tone) => (
            <path
              key={tone}
              className={tone}
              d={pathOf(
                bars.filter(({ task }) => TASK_LOOKS[groupOf(task)].tone === tone),
                whole,
              )}
            />
          ))}
        </svg>
      </span>
      <span className="figure wide">{bars[0] && formatSpan(end - bars[0].from)}</span>
      <span className="figure">{formatSpending(sumUsage(tasks.map(({ usage }) => usage)))}</span>
    </>
  );
}

export function Axis({ whole }: { whole: Span }): ReactNode {
  return (
    <span className="axis">
      {[0, 0.5, 1].map((share) => (
        <span key={share}>{formatSpan((whole.to - whole.from) * share)}</span>
      ))}
    </span>
  );
}

export function Timeline({ run: { facts, state, tasks } }: { run: Run }): ReactNode {
  const { phases, span: whole } = state;
  const byPhase = useMemo(() => {
    const groups = new Map(phases.map((title): [string | null, TaskRow[]] => [title, []]));
    for (const task of tasks) groups.get(task.phase ?? null)?.push(task);
    return [...groups];
  }, [phases, tasks]);
  if (byPhase.length === 0) return null;
  return (
    <Section title="Timeline">
      <div className="card table phases">
        <div className="row head" aria-hidden>
          <span>Phase</span>
          <Axis whole={whole} />
          <span className="figure wide">Time</span>
          <span className="figure">Cost</span>
        </div>
        {byPhase.map(([title, own]) => (
          <a key={JSON.stringify(title)} className="row" href={runLink(facts, "tasks", { phase: title ?? NO_PHASE })}>
            <PhaseRow title={title ?? (byPhase.length > 1 ? NO_PHASE : "All tasks")} tasks={own} whole={whole} />
          </a>
        ))}
      </div>
    </Section>
  );
}
