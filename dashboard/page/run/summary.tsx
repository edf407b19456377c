import { type ReactNode, useState } from "react";
import { MAIN } from "../../../protocol/sessions/channels.js";
import type { RunView } from "../../api.js";
import type { Run } from "../data/queries.js";
import { Fold, Section } from "../parts/layout.js";
import { Command, CopyButton, Markdown } from "../parts/text.js";
import { taskLink } from "../route.js";
import { Figures } from "./figures.js";
import { FindingsDigest } from "./findings.js";
import { Cautions, Failures } from "./problems.js";
import { Timeline } from "./timeline.js";

function Result({
  title,
  result: { text, isMarkdown },
}: {
  title: string;
  result: NonNullable<RunView["result"]>;
}): ReactNode {
  const [isPlain, setPlain] = useState(false);
  const aside = (
    <>
      {isMarkdown && (
        <button type="button" className="quiet" aria-pressed={isPlain} onClick={() => setPlain(!isPlain)}>
          Plain text
        </button>
      )}
      <CopyButton text={text} label="Copy the result" />
    </>
  );
  return (
    <Section title={title} aside={aside}>
      <div className="card padded" id="result">
        {isMarkdown && !isPlain ? <Markdown text={text} /> : <pre>{text}</pre>}
      </div>
    </Section>
  );
}

export function SummaryTab({ run }: { run: Run }): ReactNode {
  const { facts, result, tasks } = run;
  return (
    <>
      <Failures run={run} />
      <Figures run={run} />
      <Cautions run={run} />
      <Timeline run={run} />
      <FindingsDigest run={run} />
      {result && <Result title={facts.isSession ? "Latest answer" : "Result"} result={result} />}
      {facts.isSession && (
        <p className="faint footnote">
          {tasks.some(({ id }) => id === MAIN) && <a href={taskLink(facts, MAIN)}>Read the conversation.</a>} To go on
          talking: <Command text={`stepflow chat --session ${facts.run}`} />
        </p>
      )}
      {facts.args !== undefined && (
        <Fold className="card footnote" summary="Args">
          <pre>{facts.args}</pre>
        </Fold>
      )}
    </>
  );
}
