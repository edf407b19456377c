import { CircleX, History, ShieldX, TriangleAlert } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import type { Failure } from "../../../protocol/runs/progress.js";
import { formatCount, headline, plural, someOf } from "../../../protocol/text.js";
import type { RunAddress } from "../../api.js";
import type { Run } from "../data/queries.js";
import { savedRun } from "../data/source.js";
import { ActionButton } from "../parts/dialog.js";
import { Fold, Section, Some } from "../parts/layout.js";
import { Prose } from "../parts/text.js";
import { runLink, taskLink } from "../route.js";

/** How many of the tasks that share a cause are named. */
const NAMED = 6;

function byCause(failures: Failure[]): [string, Failure[]][] {
  const groups = new Map<string, Failure[]>();
  for (const failure of failures) {
    const group = groups.get(failure.error) ?? [];
    group.push(failure);
    groups.set(failure.error, group);
  }
  return [...groups].sort(([, a], [, b]) => b.length - a.length);
}

function Cause({ address, error, failed }: { address: RunAddress; error: string; failed: Failure[] }): ReactNode {
  const search = { state: "failed", q: error.slice(0, 200) };
  return (
    <div className="notice bad">
      <CircleX className="status-icon" />
      <div>
        <pre className="cause">{error}</pre>
        <p className="names">
          {failed.slice(0, NAMED).map(({ task, label }, at) =>
            task === null ? (
              <span key={at}>{label}</span>
            ) : (
              <a key={at} href={taskLink(address, task)}>
                {headline(label, 60)}
              </a>
            ),
          )}
          {failed.length > NAMED && (
            <a href={runLink(address, "tasks", search)}>and {formatCount(failed.length - NAMED)} more</a>
          )}
        </p>
      </div>
    </div>
  );
}

export function Failures({ run: { facts, failures } }: { run: Run }): ReactNode {
  const causes = useMemo(() => byCause(failures), [failures]);
  if (causes.length === 0) return null;
  return (
    <Section title="Failures" count={failures.length}>
      <div className="card rows">
        <Some items={causes} first={3}>
          {([error, failed]) => <Cause key={error} address={facts} error={error} failed={failed} />}
        </Some>
      </div>
    </Section>
  );
}

interface CautionProps<T> {
  icon: ReactNode;
  title: string;
  items: readonly T[];
  /** Buttons that deal with all of the items. */
  controls?: ReactNode;
  children: (item: T) => ReactNode;
}

function Caution<T>({ icon, title, items, controls, children }: CautionProps<T>): ReactNode {
  if (items.length === 0) return null;
  const summary = (
    <>
      {icon} {title}
    </>
  );
  return (
    <Fold className="card caution" summary={summary} isOpenAtFirst={items.length <= 3}>
      <Some items={items} first={20}>
        {(item, at) => (
          <p key={at} className="lines">
            {children(item)}
          </p>
        )}
      </Some>
      {controls}
    </Fold>
  );
}

/** Stale results, refused actions and warnings. */
export function Cautions({ run: { facts, state } }: { run: Run }): ReactNode {
  const { stale, refusals, warnings } = state.report;
  const { project, run } = facts;
  const staleControls = !savedRun && state.status === "partial" && (
    <div className="buttons">
      <ActionButton action={{ kind: "resume", project, run, stale: "rerun" }}>Run them again</ActionButton>
      <ActionButton action={{ kind: "resume", project, run, stale: "keep" }}>Accept them</ActionButton>
    </div>
  );
  return (
    <div className="stack notices">
      <Caution
        icon={<History className="status-icon" />}
        title={`${plural(stale.length, "stale result")}, whose files have changed since`}
        items={stale}
        controls={staleControls}
      >
        {({ task, label, files }) => (
          <>
            <a href={taskLink(facts, task)}>{label}</a>: {someOf(files)}
          </>
        )}
      </Caution>
      <Caution
        icon={<ShieldX className="status-icon" />}
        title={`${plural(refusals.length, "action")} refused`}
        items={refusals}
      >
        {({ task, label, action, reason }) => (
          <>
            <a href={taskLink(facts, task)}>{label}</a>, {action}: {reason}
          </>
        )}
      </Caution>
      <Caution
        icon={<TriangleAlert className="status-icon" />}
        title={plural(warnings.length, "warning")}
        items={warnings}
      >
        {(text) => <Prose text={text} />}
      </Caution>
    </div>
  );
}
