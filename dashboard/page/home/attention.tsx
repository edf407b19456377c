import { CalendarX } from "lucide-react";
import type { ReactNode } from "react";
import type { Overview, RunRow, ScheduleRow } from "../../api.js";
import { ActionButton } from "../parts/dialog.js";
import { InboxCard } from "../parts/inbox.js";
import { HaltCard } from "../parts/resume.js";
import { Prose } from "../parts/text.js";
import { runLink } from "../route.js";

/** Draws itself at a position in the list. */
type Card = (position: number) => ReactNode;

function Origin({ row }: { row: RunRow }): ReactNode {
  return (
    <p className="origin">
      {row.projectName} / <a href={runLink(row)}>{row.run}</a>
    </p>
  );
}

function scheduleCards({ name, project, projectName, state, cause, firings: [last] }: ScheduleRow): Card[] {
  const problem = cause ?? (last?.outcome === "failed" ? last.cause : undefined);
  if (problem === undefined) return [];
  return [
    () => (
      <article key={`schedule ${name}`} className="card notice bad">
        <CalendarX className="status-icon" />
        <div>
          <p className="origin">{projectName}</p>
          <h3>The schedule {name} cannot start its run</h3>
          <p className="lines">
            <Prose text={problem} />
          </p>
        </div>
        {state !== "interrupted" ? (
          <ActionButton action={{ kind: "schedule", project, name, how: "trigger" }}>Run now</ActionButton>
        ) : (
          <ActionButton className="primary" action={{ kind: "schedule", project, name, how: "resume" }}>
            Resume
          </ActionButton>
        )}
      </article>
    ),
  ];
}

/** What needs a person. Questions and approvals come first, and the oldest run's first, so that a new one moves none. */
export function attentionCards({ runs, schedules }: Overview): Card[] {
  const items = runs.toReversed().flatMap((row) =>
    row.inbox.map(
      (item): Card =>
        (position) => (
          <InboxCard
            key={`${row.project} ${item.id}`}
            address={row}
            item={item}
            position={position}
            origin={<Origin row={row} />}
          />
        ),
    ),
  );
  const halted = runs
    .filter(({ status }) => status === "paused" || status === "interrupted")
    .map(
      (row): Card =>
        () => (
          <HaltCard
            key={runLink(row)}
            address={row}
            paused={row.paused}
            interruption={row.interruption}
            origin={<Origin row={row} />}
          />
        ),
    );
  return [...items, ...schedules.filter(({ state }) => state !== "paused").flatMap(scheduleCards), ...halted];
}
