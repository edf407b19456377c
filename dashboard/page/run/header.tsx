import { ExternalLink, Pause, Play, Square } from "lucide-react";
import type { ReactNode } from "react";
import { REHEARSAL_NOTE } from "../../../protocol/wording/runs.js";
import type { Run } from "../data/queries.js";
import { savedRun } from "../data/source.js";
import { ActionButton, DialogButton } from "../parts/dialog.js";
import { formatDate, formatSpan } from "../parts/format.js";
import { InboxCard } from "../parts/inbox.js";
import { Some } from "../parts/layout.js";
import { HaltCard } from "../parts/resume.js";
import { RUN_LOOKS, StatusBadge } from "../parts/status.js";
import { link, runLink } from "../route.js";

export function Breadcrumbs({ run: { facts }, children }: { run: Run; children?: ReactNode }): ReactNode {
  return (
    <nav className="crumbs" aria-label="Breadcrumbs">
      {savedRun ? (
        <span>{facts.projectName}</span>
      ) : (
        <a href={link([], { project: facts.project })}>{facts.projectName}</a>
      )}
      {children ? <a href={runLink(facts)}>{facts.run}</a> : <span>{facts.run}</span>}
      {children}
    </nav>
  );
}

function Controls({ run: { facts, state, failures, temporalUrl } }: { run: Run }): ReactNode {
  const { project, run, isSession } = facts;
  const { status } = state;
  const canRetry = status === "stopped" || status === "failed" || (status === "partial" && failures.length > 0);
  return (
    <div className="buttons">
      {temporalUrl && (
        <a className="button" href={temporalUrl} target="_blank" rel="noreferrer">
          Temporal <ExternalLink />
        </a>
      )}
      {state.isAtWork && (
        <ActionButton action={{ kind: "pause", project, run }}>
          <Pause /> Pause
        </ActionButton>
      )}
      {["running", "waiting", "paused", "interrupted"].includes(status) && (
        <DialogButton
          label={
            <>
              <Square /> Stop
            </>
          }
          title={isSession ? "Stop this session's work?" : "Stop this run?"}
          verb="Stop"
          isDanger
          action={() => ({ kind: "stop", project, run })}
        >
          <p>Its commands and model calls are ended. Finished work is kept, and you can resume it.</p>
        </DialogButton>
      )}
      {canRetry && (
        <ActionButton className="primary" action={{ kind: "resume", project, run }}>
          <Play /> {status === "stopped" ? "Resume" : "Retry what failed"}
        </ActionButton>
      )}
    </div>
  );
}

/** What waits for a person, and why the run does not move. Every tab has it. */
function Notices({ run: { facts, state, now } }: { run: Run }): ReactNode {
  const { status, inbox, hold, report, interruption } = state;
  return (
    <div className="stack notices">
      <Some items={inbox} first={2}>
        {(item, position) => <InboxCard key={item.id} address={facts} item={item} position={position} />}
      </Some>
      {(status === "paused" || status === "interrupted") && (
        <HaltCard address={facts} paused={report.paused} interruption={interruption} />
      )}
      {hold && hold.until > now && (
        <p className="card notice caution">
          Holding back for {formatSpan(hold.until - now)}: {hold.reason}
        </p>
      )}
    </div>
  );
}

export function RunHeader({ run }: { run: Run }): ReactNode {
  const { facts, state, now } = run;
  const details = [
    `Started ${formatDate(facts.createdAt)}`,
    facts.model,
    facts.schedule && `by the schedule ${facts.schedule}`,
    savedRun && state.isAtWork && `as it was on ${formatDate(now)}`,
  ];
  return (
    <>
      <Breadcrumbs run={run} />
      <div className="page-head">
        <div>
          <h1>
            <span>{facts.title}</span> <StatusBadge look={RUN_LOOKS[state.status]}>{state.status}</StatusBadge>
          </h1>
          {facts.description && <p>{facts.description}</p>}
          {state.report.rehearsal && <p className="state caution">{REHEARSAL_NOTE}</p>}
          <p className="faint">
            {details.filter(Boolean).join(" · ")}
            {facts.session && !savedRun && (
              <>
                {" · by "}
                <a href={runLink({ project: facts.project, run: facts.session })}>{facts.session}</a>
              </>
            )}
          </p>
        </div>
        {!savedRun && <Controls run={run} />}
      </div>
      <Notices run={run} />
    </>
  );
}
