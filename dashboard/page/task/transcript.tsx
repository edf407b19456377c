import { memo, type ReactNode, useLayoutEffect, useMemo, useRef } from "react";
import { isRecord, tryParseJson } from "../../../protocol/json.js";
import { toolSubject } from "../../../protocol/wording/tool-call.js";
import { type Part, type Section, valueText } from "../../../protocol/wording/transcript.js";
import { shortId } from "../../../protocol/work/tasks.js";
import type { TaskRow, Transcript } from "../../api.js";
import { Fold } from "../parts/layout.js";
import { StatusIcon, TASK_LOOKS } from "../parts/status.js";
import { Command, Markdown } from "../parts/text.js";

/** A reader who is this near the end is kept there as the transcript grows. */
const FOLLOW_PIXELS = 80;

interface Step {
  section: Section;
  /** The results of a reply's tool calls, by the call's id. */
  results: Map<string, Section>;
}

/** Puts each tool's result with its call, and drops a result that only repeats the last reply. */
function foldSteps(sections: Section[]): Step[] {
  const steps: Step[] = [];
  for (const section of sections) {
    const { callId, kind, parts } = section;
    const reply = steps.findLast((step) => step.section.kind === "reply");
    const isRepeat = kind === "result" && reply?.section.parts.at(-1)?.text.trim() === parts[0]?.text.trim();
    if (callId !== undefined && reply?.section.parts.some(({ call }) => call?.id === callId))
      reply.results.set(callId, section);
    else if (!isRepeat) steps.push({ section, results: new Map() });
  }
  return steps;
}

function ToolInput({ text }: { text: string }): ReactNode {
  const input = tryParseJson(text);
  if (!isRecord(input)) return <pre>{text}</pre>;
  return (
    <dl className="input">
      {Object.entries(input).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <pre>{valueText(value)}</pre>
          </dd>
        </div>
      ))}
    </dl>
  );
}

const ToolCall = memo(({ part, result }: { part: Part; result?: Section }): ReactNode => {
  const group = !result ? "queued" : result.kind === "error" ? "failed" : "completed";
  const summary = (
    <>
      <StatusIcon look={TASK_LOOKS[group]} label={result ? group : "no result"} />
      <strong>{part.call?.name}</strong>
      <code className="faint grows clipped">{toolSubject({ input: part.text })}</code>
    </>
  );
  return (
    <Fold className="tool" summary={summary}>
      <ToolInput text={part.text} />
      {result && <pre className="well">{result.parts[0]?.text}</pre>}
    </Fold>
  );
});

function Reply({ section: { parts }, results }: Step): ReactNode {
  return parts.map((part, at) => {
    if (part.call) return <ToolCall key={at} part={part} result={results.get(part.call.id)} />;
    if (part.type === "text") return <Markdown key={at} text={part.text} />;
    return (
      part.text.trim() && (
        <Fold key={at} className="tool" summary={<span className="faint">Reasoning</span>}>
          <p className="faint lines">{part.text}</p>
        </Fold>
      )
    );
  });
}

/** What stepflow has added to a message is folded away. */
function PlainStep({ section: { kind, parts } }: { section: Section }): ReactNode {
  const text = parts[0]?.text ?? "";
  const pieces =
    kind === "input" ? text.split(/<stepflow-note>(.*?)<\/stepflow-note>/s).map((piece) => piece.trim()) : [text];
  return pieces.map((piece, at) =>
    at % 2 === 1 ? (
      <Fold key={at} className="tool" summary={<span className="faint">Note from stepflow</span>}>
        <pre>{piece}</pre>
      </Fold>
    ) : (
      piece !== "" && (
        <pre key={at} className="well">
          {piece}
        </pre>
      )
    ),
  );
}

function StepView({ kind, title, children }: Pick<Section, "kind" | "title"> & { children: ReactNode }): ReactNode {
  return (
    <li className={`step is-${kind}`}>
      <h3>{title}</h3>
      {children}
    </li>
  );
}

/** Keeps the end of the page in sight while it grows, if the reader was there. */
function useFollowEnd(content: unknown, isGrowing: boolean): void {
  const height = useRef<number>(undefined);
  useLayoutEffect(() => {
    const [before, now] = [height.current, document.documentElement.scrollHeight];
    const wasAtEnd = before === undefined || scrollY + innerHeight >= before - FOLLOW_PIXELS;
    if (isGrowing && wasAtEnd && now !== before) scrollTo(0, now);
    height.current = now;
  }, [content, isGrowing]);
}

export function TranscriptView({
  transcript,
  task,
  run,
}: {
  transcript: Transcript;
  task: TaskRow;
  run: string;
}): ReactNode {
  const { steps, isCut } = transcript;
  const isWorking = task.state === "working";
  const { draft, output } = isWorking
    ? transcript
    : { draft: undefined, output: task.endedAt !== undefined ? undefined : transcript.output };
  useFollowEnd(transcript, task.endedAt === undefined && task.state !== "canceled");
  const finished = useMemo(
    () =>
      foldSteps(steps).map((step, at) => (
        <StepView key={at} kind={step.section.kind} title={step.section.title}>
          {step.section.kind === "reply" ? <Reply {...step} /> : <PlainStep section={step.section} />}
        </StepView>
      )),
    [steps],
  );
  if (steps.length === 0 && !isWorking) return <p className="card empty">It has no steps.</p>;
  return (
    <>
      <ol className="card transcript">
        {finished}
        {output && (
          <StepView kind="output" title="Output so far">
            <pre className="well growing">{output}</pre>
          </StepView>
        )}
        {draft && (
          <StepView kind="reply" title="Writing">
            <Markdown text={draft} />
          </StepView>
        )}
        {isWorking && !draft && !output && (
          <li className="step doing faint">
            <StatusIcon look={TASK_LOOKS.working} /> {task.doing}
          </li>
        )}
        {transcript.unread?.map((text, at) => (
          <StepView key={`unread ${at}`} kind="input" title="Message, not read yet">
            <pre className="well">{text}</pre>
          </StepView>
        ))}
      </ol>
      {isCut && (
        <p className="faint footnote">
          Long texts are cut. For all of them: <Command text={`stepflow show ${run} ${shortId(task.id)}`} />
        </p>
      )}
    </>
  );
}
