import type { ReactNode } from "react";
import { isAtWork } from "../../../protocol/runs/status.js";
import { formatCount } from "../../../protocol/text.js";
import type { Overview, RunRow } from "../../api.js";
import { formatDate, formatRelative, formatSpan, formatSpending } from "../parts/format.js";
import { Filter, SearchBox, Section, searchFor } from "../parts/layout.js";
import { RUN_LOOKS, StatusIcon } from "../parts/status.js";
import { VirtualList } from "../parts/virtual-list.js";
import { runLink, useRoute } from "../route.js";

function Cells({ row, now }: { row: RunRow; now: number }): ReactNode {
  const { status, title, run, isSession, rehearsal, schedule, agents, usage, durationMs, at } = row;
  const look = RUN_LOOKS[status];
  const tag = isSession ? "session" : rehearsal ? "rehearsal" : schedule && "scheduled";
  return (
    <>
      <span className="name">
        <StatusIcon look={look} />
        <span>
          <span className="title">
            <strong title={title}>{title}</strong> {tag && <span className="tag">{tag}</span>}
          </span>
          <small>
            {row.projectName} · {run}
          </small>
        </span>
      </span>
      <span className={`state ${look.tone}`}>{status}</span>
      <span className="figure wide">
        {agents.failed > 0 && <span className="state bad">{formatCount(agents.failed)} failed · </span>}
        {agents.total > 0 && `${formatCount(agents.completed)} / ${formatCount(agents.total)}`}
      </span>
      <span className="figure wide">{durationMs !== undefined && formatSpan(durationMs)}</span>
      <span className="figure wide">{formatSpending(usage)}</span>
      <span className="figure faint" title={formatDate(at)}>
        {formatRelative(at, now)}
      </span>
    </>
  );
}

export function RunList({ overview: { runs, projects }, now }: { overview: Overview; now: number }): ReactNode {
  const { query } = useRoute();
  const matches = searchFor(query.get("q"));
  const fits = (name: string, value: string): boolean => [null, value].includes(query.get(name));
  const shown = runs
    .filter((row) => fits("project", row.project) && fits("status", row.status))
    .filter((row) => fits("kind", row.isSession ? "sessions" : "runs"))
    .filter((row) => matches([row.title, row.run, row.projectName, row.schedule]))
    .sort((a, b) => Number(isAtWork(b.status)) - Number(isAtWork(a.status)));
  const statuses = Object.keys(RUN_LOOKS).filter((status) => runs.some((row) => row.status === status));
  if (runs.length === 0) {
    return (
      <div className="card empty welcome">
        <h2>No runs yet</h2>
        <p>
          Start a workflow here, or try one at no cost in a terminal: <code>stepflow run audit --rehearse</code>
        </p>
      </div>
    );
  }
  return (
    <Section title="Runs and sessions" count={shown.length}>
      <div className="toolbar">
        <SearchBox label="Search runs" query={query} />
        <Filter
          name="project"
          label="Project"
          query={query}
          options={[["", "All projects"], ...projects.map(({ key, name }): [string, string] => [key, name])]}
        />
        <Filter
          name="status"
          label="Status"
          query={query}
          options={[["", "Any status"], ...statuses.map((one): [string, string] => [one, one])]}
        />
        <Filter
          name="kind"
          label="Kind"
          query={query}
          options={[
            ["", "Any kind"],
            ["runs", "Runs"],
            ["sessions", "Sessions"],
          ]}
        />
      </div>
      <div className="card table runs">
        <div className="row head" aria-hidden>
          <span>Name</span>
          <span>Status</span>
          <span className="figure wide">Agents</span>
          <span className="figure wide">Time</span>
          <span className="figure wide">Cost</span>
          <span className="figure">When</span>
        </div>
        <VirtualList label="Runs and sessions" items={shown} linkOf={(row) => runLink(row)}>
          {(row) => <Cells row={row} now={now} />}
        </VirtualList>
        {shown.length === 0 && <p className="empty">None fits these filters.</p>}
      </div>
    </Section>
  );
}
