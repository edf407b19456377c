import type { ReactNode } from "react";
import type { Overview, ScheduleRow } from "../../api.js";
import { ActionButton } from "../parts/dialog.js";
import { formatDate, formatRelative } from "../parts/format.js";
import { Fold, Section } from "../parts/layout.js";
import { RUN_LOOKS, StatusBadge } from "../parts/status.js";
import { Prose } from "../parts/text.js";
import { runLink } from "../route.js";

const TONES = { active: "good", paused: "caution", interrupted: "bad" };

function Firing({ project, firing }: { project: string; firing: ScheduleRow["firings"][number] }): ReactNode {
  const { at, outcome, runId, runStatus, cause, count = 1 } = firing;
  return (
    <p className="firing">
      <span className="faint">{formatDate(Date.parse(at))}</span>
      <span className={outcome === "failed" ? "state bad" : undefined}>
        {outcome}
        {count > 1 && ` ${count} times`}
      </span>
      {cause !== undefined ? (
        <span className="lines">
          <Prose text={cause} />
        </span>
      ) : (
        runId &&
        runStatus && (
          <span>
            <a href={runLink({ project, run: runId })}>{runId}</a>{" "}
            <StatusBadge look={RUN_LOOKS[runStatus]}>{runStatus}</StatusBadge>
          </span>
        )
      )}
    </p>
  );
}

function Schedule({ schedule, now }: { schedule: ScheduleRow; now: number }): ReactNode {
  const { name, project, projectName, script, timing, state, nextAt, firings } = schedule;
  const act = (how: "pause" | "resume" | "trigger", label: string): ReactNode => (
    <ActionButton action={{ kind: "schedule", project, name, how }}>{label}</ActionButton>
  );
  const summary = (
    <>
      <span className="grows">
        <strong>{name}</strong>{" "}
        <span className="faint">
          {projectName} / {script} · {timing}
        </span>
      </span>
      {state === "active" && nextAt && (
        <span className="faint" title={formatDate(Date.parse(nextAt))}>
          {Date.parse(nextAt) > now ? `next ${formatRelative(Date.parse(nextAt), now)}` : "due now"}
        </span>
      )}
      <span className={`badge ${TONES[state]}`}>{state}</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <div className="buttons">
        {act("trigger", "Run now")}
        {state === "active" ? act("pause", "Pause") : act("resume", "Resume")}
      </div>
      {firings.map((firing) => (
        <Firing key={firing.at + firing.outcome} project={project} firing={firing} />
      ))}
      {firings.length === 0 && <p className="faint">It has not fired yet.</p>}
    </Fold>
  );
}

export function Schedules({ overview: { schedules }, now }: { overview: Overview; now: number }): ReactNode {
  return (
    <Section title="Schedules" count={schedules.length}>
      <div className="card rows">
        {schedules.map((schedule) => (
          <Schedule key={schedule.name} schedule={schedule} now={now} />
        ))}
      </div>
    </Section>
  );
}
