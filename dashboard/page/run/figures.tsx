import type { ReactNode } from "react";
import { formatCount, plural } from "../../../protocol/text.js";
import { formatShare } from "../../../protocol/wording/format.js";
import { formatBudget } from "../../../protocol/work/budget.js";
import { amountOf, describeCost, formatCost, tokensOf } from "../../../protocol/work/usage.js";
import type { TaskRow } from "../../api.js";
import type { Run } from "../data/queries.js";
import { formatSpan, formatSpending, formatTokens } from "../parts/format.js";
import { GROUP_NAMES, groupOf, TASK_LOOKS, type TaskGroup } from "../parts/status.js";

export function countByGroup(tasks: readonly TaskRow[]): Map<TaskGroup, number> {
  const counts = new Map(Object.keys(TASK_LOOKS).map((group) => [group as TaskGroup, 0]));
  for (const group of tasks.map(groupOf)) counts.set(group, (counts.get(group) ?? 0) + 1);
  return new Map([...counts].filter(([, count]) => count > 0));
}

const BAR_ORDER: TaskGroup[] = ["completed", "non-zero", "failed", "canceled", "waiting", "silent", "working"];

function Figure({
  term,
  value,
  bar,
  note,
}: {
  term: string;
  value: ReactNode;
  bar?: ReactNode;
  note?: string;
}): ReactNode {
  return (
    <div className="card">
      <dt>{term}</dt>
      <dd>
        <strong>{value}</strong>
        {bar && <span className="bar">{bar}</span>}
        <small>{note}</small>
      </dd>
    </div>
  );
}

function Progress({ tasks }: Run): ReactNode {
  const counts = countByGroup(tasks);
  const ended = tasks.filter(({ endedAt }) => endedAt !== undefined).length;
  return (
    <Figure
      term="Tasks ended"
      value={
        <>
          {formatCount(ended)} <span>of {formatCount(tasks.length)}</span>
        </>
      }
      bar={BAR_ORDER.filter((group) => counts.has(group)).map((group) => (
        <i
          key={group}
          className={TASK_LOOKS[group].tone}
          style={{ width: `${(100 * (counts.get(group) ?? 0)) / tasks.length}%` }}
        />
      ))}
      note={[...counts].map(([group, count]) => `${formatCount(count)}\u00a0${GROUP_NAMES[group] ?? group}`).join(", ")}
    />
  );
}

function Cost({ facts: { budget }, state: { report, projected } }: Run): ReactNode {
  const { usage } = report;
  const spent = budget && amountOf(usage, budget.unit);
  const share = budget && typeof spent === "number" ? spent / budget.amount : undefined;
  const isInTokens = budget?.unit === "tokens" || usage.costUsd === null;
  const notes = [
    isInTokens ? describeCost(usage) : formatTokens(usage),
    projected && `about ${isInTokens ? formatTokens(projected) : formatSpending(projected)} in all`,
  ];
  return (
    <Figure
      term={budget ? "Cost against budget" : "Cost"}
      value={
        <>
          {usage.estimated && "~"}
          {!isInTokens
            ? formatCost(usage)
            : budget?.unit === "tokens"
              ? formatCount(tokensOf(usage))
              : formatTokens(usage)}{" "}
          {budget && <span>of {formatBudget(budget)}</span>}
        </>
      }
      bar={
        share !== undefined && (
          <i className={share >= 0.9 ? "caution" : "busy"} style={{ width: `${Math.min(100, 100 * share)}%` }} />
        )
      }
      note={notes.filter(Boolean).join(" · ")}
    />
  );
}

function Savings({ state: { report } }: Run): ReactNode {
  const { saved, usage, agents } = report;
  const notes = [
    tokensOf(saved) > 0 && `${formatShare(tokensOf(saved), tokensOf(saved) + tokensOf(usage))} of the tokens`,
    agents.reused > 0 && `${plural(agents.reused, "agent")} reused`,
  ].filter(Boolean);
  return (
    <Figure
      term="Saved by reuse"
      value={formatSpending(saved) || "–"}
      note={notes.join(" · ") || "Nothing was reused"}
    />
  );
}

export function Figures({ run }: { run: Run }): ReactNode {
  const { facts, state, tasks } = run;
  const jobs = tasks.filter(({ kind }) => kind === "job").length;
  const note = `${plural(state.report.agents.total, "agent")}, ${plural(jobs, "job")}`;
  return (
    <dl className="figures">
      <Progress {...run} />
      <Cost {...run} />
      <Savings {...run} />
      {facts.isSession ? (
        <Figure term="Turns" value={facts.turns} note={note} />
      ) : (
        <Figure term="Time" value={formatSpan(state.durationMs ?? 0)} note={note} />
      )}
    </dl>
  );
}
