import { RotateCw, SendHorizontal, SkipForward } from "lucide-react";
import { type ReactNode, useState } from "react";
import { headline } from "../../../protocol/text.js";
import { stateOf } from "../../../protocol/wording/tasks.js";
import { shortId } from "../../../protocol/work/tasks.js";
import { formatUsage, tokensOf } from "../../../protocol/work/usage.js";
import type { RunFacts, TaskRow } from "../../api.js";
import { useActor } from "../data/actions.js";
import { type Run, useChanges, useTranscript } from "../data/queries.js";
import { savedRun } from "../data/source.js";
import { DialogButton } from "../parts/dialog.js";
import { Diff } from "../parts/diff.js";
import { formatSpan } from "../parts/format.js";
import { InboxCard } from "../parts/inbox.js";
import { Loaded, Section } from "../parts/layout.js";
import { groupOf, StatusBadge, TASK_LOOKS } from "../parts/status.js";
import { useTitle } from "../parts/title.js";
import { runLink, taskLink } from "../route.js";
import { Breadcrumbs } from "../run/header.js";
import { TranscriptView } from "./transcript.js";

interface TaskProps {
  facts: RunFacts;
  task: TaskRow;
}

function hasEnded({ endedAt, state }: TaskRow): boolean {
  return endedAt !== undefined || state === "canceled";
}

function Controls({ facts: { project, run, isSession }, task }: TaskProps): ReactNode {
  const isOver = hasEnded(task);
  if (isOver && isSession) return null;
  const retry = !isOver
    ? "It drops the model call or the command that it is on, and goes on from its last step."
    : task.state === "completed" && task.error === undefined
      ? "Its result is discarded, and it is paid for again. So is any call that depends on a changed answer."
      : "The run goes through its script again. Finished work is reused, and whatever failed is tried again.";
  const button = (kind: "skip" | "retry", verb: string, icon: ReactNode, effect: string): ReactNode => (
    <DialogButton
      label={
        <>
          {icon} {verb}
        </>
      }
      title={`${verb} "${headline(task.label, 60)}"?`}
      verb={verb}
      action={() => ({ kind, project, run, task: task.id })}
    >
      <p>{effect}</p>
    </DialogButton>
  );
  return (
    <div className="buttons">
      {button("retry", "Retry", <RotateCw />, retry)}
      {!isOver && button("skip", "Skip", <SkipForward />, "The task is given up, and the rest goes on without it.")}
    </div>
  );
}

function Composer({ facts: { project, run }, task }: TaskProps): ReactNode {
  const { act, isDisabled } = useActor();
  const [text, setText] = useState("");
  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isDisabled) act({ kind: "send", project, run, task: task.id, text }, () => setText(""));
      }}
    >
      <textarea
        aria-label="Message to the agent"
        placeholder="Tell the agent something before its next step"
        rows={1}
        required
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
      <button type="submit" className="primary" disabled={isDisabled}>
        <SendHorizontal /> Send
      </button>
    </form>
  );
}

function TaskChanges({ facts, task, version }: TaskProps & { version: number }): ReactNode {
  return (
    <Section title="Changes">
      <Loaded query={useChanges(facts, { task: task.id }, version)}>{(changes) => <Diff changes={changes} />}</Loaded>
    </Section>
  );
}

function Task({ run, task }: { run: Run; task: TaskRow }): ReactNode {
  const { facts, state, tasks } = run;
  const { id, label, kind, role, phase, usage, startedAt, endedAt = state.span.to } = task;
  const transcript = useTranscript(facts, id, !hasEnded(task));
  const [group, parent] = [groupOf(task), tasks.find((other) => other.id === task.parent)];
  const item = state.inbox.find((one) => one.task === id && one.runId === facts.run);
  useTitle(`${headline(label, 60)}: ${group}`);
  const details = [
    role ?? kind,
    phase,
    startedAt !== undefined && formatSpan(endedAt - startedAt),
    tokensOf(usage) > 0 && formatUsage(usage),
    task.reused && "reused",
    task.repaired && "repaired to fit the schema",
    !hasEnded(task) && !state.isAtWork && `the run is ${state.status}`,
  ];
  return (
    <>
      <Breadcrumbs run={run}>
        <a href={runLink(facts, "tasks")}>Tasks</a>
        <span>{shortId(id)}</span>
      </Breadcrumbs>
      <div className="page-head">
        <div>
          <h1>
            <span>{label}</span>{" "}
            <StatusBadge look={TASK_LOOKS[group]}>
              {group === "queued" || group === "waiting" ? group : stateOf(task)}
            </StatusBadge>
          </h1>
          <p className="faint">
            {details.filter(Boolean).join(" · ")}
            {parent && (
              <>
                {" · for "}
                <a href={taskLink(facts, parent.id)}>{parent.label}</a>
              </>
            )}
          </p>
          {kind === "run" && !savedRun && <a href={runLink({ project: facts.project, run: label })}>Open this run</a>}
        </div>
        {!savedRun && <Controls facts={facts} task={task} />}
      </div>
      {task.error !== undefined && <pre className="card notice bad cause">{task.error}</pre>}
      <Section title="Transcript">
        <Loaded query={transcript}>{(data) => <TranscriptView transcript={data} task={task} run={facts.run} />}</Loaded>
      </Section>
      {item && <InboxCard key={item.id} address={facts} item={item} position={0} />}
      {kind === "agent" && !hasEnded(task) && !savedRun && <Composer facts={facts} task={task} />}
      {task.hasChanges && hasEnded(task) && <TaskChanges facts={facts} task={task} version={endedAt} />}
    </>
  );
}

export function TaskPage({ run, id }: { run: Run; id: string }): ReactNode {
  const task = run.tasks.find((one) => one.id === id);
  if (task) return <Task run={run} task={task} />;
  return (
    <p className="card empty">
      The run's latest pass has no such task, or has not reached it.{" "}
      <a href={runLink(run.facts, "tasks")}>See its tasks.</a>
    </p>
  );
}
