import type { ReactNode } from "react";
import { formatCount } from "../../../protocol/text.js";
import type { RunAddress } from "../../api.js";
import { type Run, useRun } from "../data/queries.js";
import { Loaded } from "../parts/layout.js";
import { useTitle } from "../parts/title.js";
import { runLink } from "../route.js";
import { TaskPage } from "../task/task-page.js";
import { ChangesTab } from "./changes.js";
import { FindingsTab } from "./findings.js";
import { RunHeader } from "./header.js";
import { LogTab } from "./log.js";
import { SummaryTab } from "./summary.js";
import { TasksTab } from "./tasks.js";

interface Tab {
  /** Its part of the address. */
  name: string;
  title: string;
  View: (props: { run: Run }) => ReactNode;
  count?: (run: Run) => number;
}

const SUMMARY: Tab = { name: "", title: "Summary", View: SummaryTab };

const TABS: Tab[] = [
  SUMMARY,
  { name: "tasks", title: "Tasks", View: TasksTab, count: ({ tasks }) => tasks.length },
  { name: "findings", title: "Findings", View: FindingsTab, count: ({ findings }) => findings.length },
  {
    name: "changes",
    title: "Changes",
    View: ChangesTab,
    count: ({ facts, state }) => (facts.isSession ? 0 : state.report.changes.length),
  },
  { name: "log", title: "Log", View: LogTab },
];

function Tabs({ run, tab }: { run: Run; tab?: string }): ReactNode {
  const current = TABS.find(({ name }) => name === tab) ?? SUMMARY;
  useTitle(`${run.facts.run}: ${run.state.status}`);
  return (
    <>
      <RunHeader run={run} />
      <nav className="tabs" aria-label="Views of the run">
        {TABS.map(({ name, title, count }) => (
          <a key={name} href={runLink(run.facts, name)} aria-current={name === current.name ? "page" : undefined}>
            {title}
            {count && count(run) > 0 && <span className="count">{formatCount(count(run))}</span>}
          </a>
        ))}
      </nav>
      <current.View run={run} />
    </>
  );
}

export function RunPage({ address, tab, task }: { address: RunAddress; tab?: string; task?: string }): ReactNode {
  return (
    <Loaded query={useRun(address)}>
      {(run) => (task === undefined ? <Tabs run={run} tab={tab} /> : <TaskPage key={task} run={run} id={task} />)}
    </Loaded>
  );
}
