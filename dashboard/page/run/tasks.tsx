import { ArrowDown, ArrowUp } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { NO_PHASE } from "../../../protocol/runs/phases.js";
import { formatCount, headline } from "../../../protocol/text.js";
import { compact } from "../../../protocol/wording/format.js";
import { statusText } from "../../../protocol/wording/tasks.js";
import { shortId } from "../../../protocol/work/tasks.js";
import { formatCost, tokensOf } from "../../../protocol/work/usage.js";
import type { TaskRow } from "../../api.js";
import type { Run } from "../data/queries.js";
import { formatSpan, formatSpending } from "../parts/format.js";
import { Filter, SearchBox, searchFor } from "../parts/layout.js";
import { GROUP_NAMES, groupOf, StatusIcon, TASK_LOOKS } from "../parts/status.js";
import { VirtualList } from "../parts/virtual-list.js";
import { setQuery, taskLink, useRoute } from "../route.js";
import { countByGroup } from "./figures.js";
import { percentOf, type Span, spanOf } from "./lanes.js";
import { Axis } from "./timeline.js";

const GROUPS = Object.keys(TASK_LOOKS);
const byLabel = new Intl.Collator(undefined, { numeric: true });

function durationOf(task: TaskRow, whole: Span): number {
  const span = spanOf(task, whole);
  return span ? span.to - span.from : 0;
}

/** Each sorts the way that a first click on its column does. In the address, a leading `-` reverses it. */
const ORDERS: Record<string, { title: string; compare: (a: TaskRow, b: TaskRow, whole: Span) => number }> = {
  "": { title: "Script's order", compare: () => 0 },
  state: { title: "Needs attention", compare: (a, b) => GROUPS.indexOf(groupOf(a)) - GROUPS.indexOf(groupOf(b)) },
  label: { title: "Label", compare: (a, b) => byLabel.compare(a.label, b.label) },
  time: { title: "Longest", compare: (a, b, whole) => durationOf(b, whole) - durationOf(a, whole) },
  tokens: { title: "Most tokens", compare: (a, b) => tokensOf(b.usage) - tokensOf(a.usage) },
  cost: { title: "Costliest", compare: (a, b) => (b.usage.costUsd ?? 0) - (a.usage.costUsd ?? 0) },
};

function select(tasks: TaskRow[], query: URLSearchParams, whole: Span): TaskRow[] {
  const [matches, phase, sort] = [searchFor(query.get("q")), query.get("phase"), query.get("sort") ?? ""];
  const [, order] = Object.entries(ORDERS).find(([name]) => name === sort.replace(/^-/, "")) ?? [];
  // A few digits of a search would be in many ids by chance.
  const search = query.get("q")?.trim() ?? "";
  const isNamed = ({ id }: TaskRow): boolean => id === search || (search.length >= 6 && shortId(id).startsWith(search));
  const sign = sort.startsWith("-") ? -1 : 1;
  return tasks
    .filter((task) => phase === null || phase === (task.phase ?? NO_PHASE))
    .filter((task) => isNamed(task) || matches([task.label, task.role ?? task.kind, task.phase, task.error]))
    .sort((a, b) => sign * (order?.compare(a, b, whole) ?? 0));
}

function Cells({ task, whole }: { task: TaskRow; whole: Span }): ReactNode {
  const { label, usage, phase, role, kind, parent, doing } = task;
  const [group, span] = [groupOf(task), spanOf(task, whole)];
  const look = TASK_LOOKS[group];
  const status = doing ?? statusText(task);
  const left = span && percentOf(span.from, whole);
  return (
    <>
      <span className={parent ? "name nested" : "name"}>
        <StatusIcon look={look} label={group} />
        <span>
          <strong title={label}>{label}</strong>
          <small>
            {[phase, role ?? kind].filter(Boolean).join(" · ")}
            {status !== "completed" && (
              <span className={look.tone === "good" ? undefined : `state ${look.tone}`}>
                {" "}
                · {headline(status, 200)}
              </span>
            )}
          </small>
        </span>
      </span>
      <span className="track wide">
        {span && <i className={look.tone} style={{ left: `${left}%`, right: `${100 - percentOf(span.to, whole)}%` }} />}
      </span>
      <span className="figure">
        {span && formatSpan(span.to - span.from)}
        <small className="narrow">{formatSpending(usage)}</small>
      </span>
      <span className="figure wide">{tokensOf(usage) > 0 && compact(tokensOf(usage))}</span>
      <span className="figure wide">{tokensOf(usage) > 0 && formatCost(usage)}</span>
    </>
  );
}

function SortButton({
  name,
  title,
  sort,
  className,
}: Record<"name" | "title" | "sort" | "className", string>): ReactNode {
  const isAscending = (sort === name) === (name === "label");
  return (
    <button
      type="button"
      className={className}
      aria-label={`Sort by ${title.toLowerCase()}`}
      onClick={() => setQuery({ sort: sort === name ? `-${name}` : sort === `-${name}` ? undefined : name })}
    >
      {title}
      {sort.replace(/^-/, "") === name && (isAscending ? <ArrowUp /> : <ArrowDown />)}
    </button>
  );
}

export function TasksTab({ run: { facts, state, tasks } }: { run: Run }): ReactNode {
  const { query } = useRoute();
  const { from, to } = state.span;
  const [filters, group, sort] = [query.toString(), query.get("state"), query.get("sort") ?? ""];
  const found = useMemo(() => select(tasks, new URLSearchParams(filters), { from, to }), [tasks, filters, from, to]);
  const shown = group === null ? found : found.filter((task) => groupOf(task) === group);
  const chip = (name: string | null, count: number, icon?: ReactNode): ReactNode => (
    <button
      type="button"
      key={name}
      aria-pressed={group === name}
      onClick={() => setQuery({ state: name ?? undefined })}
    >
      {icon} {GROUP_NAMES[name ?? ""] ?? name ?? "all"} <span className="faint">{formatCount(count)}</span>
    </button>
  );
  const phases = state.phases.map((title): [string, string] => [title ?? NO_PHASE, headline(title ?? NO_PHASE, 40)]);
  const orders = Object.entries(ORDERS).flatMap(([name, { title }]): [string, string][] =>
    sort === `-${name}`
      ? [
          [name, title],
          [sort, `${title}, reversed`],
        ]
      : [[name, title]],
  );
  return (
    <>
      <div className="toolbar">
        <SearchBox label="Search tasks" query={query} />
        {phases.length > 1 && (
          <Filter name="phase" label="Phase" query={query} options={[["", "All phases"], ...phases]} />
        )}
        <Filter name="sort" label="Order" query={query} options={orders} />
      </div>
      <div className="chips" role="group" aria-label="State">
        {chip(null, found.length)}
        {[...countByGroup(found)].map(([name, count]) => chip(name, count, <StatusIcon look={TASK_LOOKS[name]} />))}
      </div>
      <div className="card table tasks">
        <div className="row head">
          <SortButton name="label" title="Task" sort={sort} className="" />
          <span className="wide" aria-hidden>
            <Axis whole={{ from, to }} />
          </span>
          <SortButton name="time" title="Time" sort={sort} className="figure" />
          <SortButton name="tokens" title="Tokens" sort={sort} className="figure wide" />
          <SortButton name="cost" title="Cost" sort={sort} className="figure wide" />
        </div>
        <VirtualList label="Tasks" items={shown} linkOf={({ id }) => taskLink(facts, id)}>
          {(task) => <Cells task={task} whole={{ from, to }} />}
        </VirtualList>
        {shown.length === 0 && (
          <p className="empty">{tasks.length > 0 ? "No task fits these filters." : "It has no tasks."}</p>
        )}
      </div>
    </>
  );
}
