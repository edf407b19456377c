import { type ReactNode, useState } from "react";
import { placeOf, type ReportedFinding, type Severity, standing } from "../../../protocol/findings/finding.js";
import { changesText } from "../../../protocol/findings/proof.js";
import { findingCounts, gateLine, stepLine } from "../../../protocol/wording/findings.js";
import type { Run } from "../data/queries.js";
import { Filter, Fold, SearchBox, Section, Some, searchFor } from "../parts/layout.js";
import type { Tone } from "../parts/status.js";
import { Command, Markdown, Prose } from "../parts/text.js";
import { runLink, setQuery, useRoute } from "../route.js";

const SEVERITY_TONES: Record<Severity, Tone> = {
  critical: "bad",
  high: "bad",
  medium: "caution",
  low: "busy",
  info: "idle",
};
const IN_DIGEST = 5;

function Heading({ finding }: { finding: ReportedFinding }): ReactNode {
  const { title, severity, status, baseline } = finding;
  return (
    <>
      <span className={`badge severity ${status === "refuted" ? "idle" : SEVERITY_TONES[severity]}`}>{severity}</span>
      <span className="grows">
        <strong>{title}</strong> <code className="faint">{placeOf(finding)}</code>
      </span>
      {baseline && <span className="tag">{baseline}</span>}
      <span className={`tag ${status}`}>{status}</span>
    </>
  );
}

function Evidence({ finding, run }: { finding: ReportedFinding; run: string }): ReactNode {
  const { id, detail, quote, reason, proof, evidence } = finding;
  return (
    <>
      {detail && <Markdown text={detail} />}
      {quote !== null && <pre className="well">{quote}</pre>}
      <p className="lines">
        <Prose text={reason} />
      </p>
      {proof?.map((step, at) => {
        const result = evidence[at];
        return (
          <div key={at} className="proof-step">
            <code>{result ? stepLine(result) : `$ ${step.command} (not run)`}</code>
            {changesText(step) && <pre className="faint">{changesText(step)}</pre>}
            {result?.output && <pre>{result.output}</pre>}
          </div>
        );
      })}
      {proof && (
        <p className="faint">
          To run the proof again: <Command text={`stepflow prove ${run} ${id}`} />
        </p>
      )}
    </>
  );
}

function Verdict({ run: { state, findings } }: { run: Run }): ReactNode {
  const { report } = state;
  const tone = report.gate?.passed ? "good" : report.gate?.blocking.length ? "bad" : "caution";
  return (
    <p className="verdict">
      {findingCounts({ ...report, findings })} <strong className={`state ${tone}`}>{gateLine(report)}</strong>
    </p>
  );
}

/** The most severe findings, for the summary. */
export function FindingsDigest({ run }: { run: Run }): ReactNode {
  const { facts, findings, state } = run;
  if (findings.length === 0 && !state.report.gate && !state.report.baseline) return null;
  const top = standing(findings).slice(0, IN_DIGEST);
  return (
    <Section title="Findings" aside={<a href={runLink(facts, "findings")}>All, with their evidence</a>}>
      <Verdict run={run} />
      {top.length > 0 && (
        <div className="card rows">
          {top.map((finding) => (
            <a key={finding.id} className="finding" href={runLink(facts, "findings", { open: finding.id })}>
              <Heading finding={finding} />
            </a>
          ))}
        </div>
      )}
    </Section>
  );
}

export function FindingsTab({ run }: { run: Run }): ReactNode {
  const { facts, findings, state } = run;
  const { query } = useRoute();
  const [linked] = useState(query.get("open"));
  const [matches, wanted] = [searchFor(query.get("q")), query.get("status")];
  const shown = [...standing(findings), ...findings.filter(({ status }) => status === "refuted")]
    .filter(({ status, baseline }) => wanted === null || wanted === status || wanted === baseline)
    .filter(({ id, title, path, detail, severity }) => matches([id, title, path, detail, severity]));
  const fixed = state.report.baseline?.fixed ?? [];
  if (findings.length + fixed.length === 0) return <p className="card empty">The script has recorded no findings.</p>;
  const statuses = ["proved", "unproved", "refuted", ...(state.report.baseline ? ["new", "known"] : [])];
  return (
    <>
      <Verdict run={run} />
      <div className="toolbar">
        <SearchBox label="Search findings" query={query} />
        <Filter
          name="status"
          label="Status"
          query={query}
          options={[["", "Any status"], ...statuses.map((one): [string, string] => [one, one])]}
        />
      </div>
      <div className="card rows">
        <Some items={shown} first={Math.max(100, shown.findIndex(({ id }) => id === linked) + 1)}>
          {(finding) => (
            <Fold
              key={finding.id}
              summary={<Heading finding={finding} />}
              isOpenAtFirst={finding.id === linked}
              isTarget={finding.id === linked}
              onOpen={() => setQuery({ open: finding.id })}
            >
              <Evidence finding={finding} run={facts.run} />
            </Fold>
          )}
        </Some>
        {shown.length === 0 && <p className="empty">No finding fits these filters.</p>}
      </div>
      {fixed.length > 0 && (
        <Section title="Fixed" count={fixed.length}>
          <div className="card rows">
            <Some items={fixed} first={20}>
              {(one, at) => (
                <p key={at}>
                  {one.title} <code className="faint">{placeOf(one)}</code>
                </p>
              )}
            </Some>
          </div>
        </Section>
      )}
    </>
  );
}
