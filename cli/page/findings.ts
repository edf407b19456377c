import { placeOf, type ReportedFinding, SEVERITIES } from "../../protocol/findings/finding.js";
import { changesText } from "../../protocol/findings/proof.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { findingCounts, gateLine, stepLine } from "../views/findings.js";
import { type Html, html } from "./html.js";

const TONES = { proved: "bad", unproved: "caution", refuted: "idle" };

function entry(finding: ReportedFinding, runId: string): Html {
  const { id, title, status, baseline, detail, quote, reason, proof, evidence } = finding;
  const steps = (proof ?? []).map((step, at) => {
    const result = evidence[at];
    const heading = result ? stepLine(result) : `$ ${step.command} (not run)`;
    const changes = changesText(step);
    return html`<div class="step"><h4>${heading}</h4>${changes && html`<pre class="faint">${changes}</pre>`}<pre>${result?.output}</pre></div>`;
  });
  return html`<details class="finding ${TONES[status]}" id="finding-${id}"><summary><span>${title}</span> <b>${status}${baseline && `, ${baseline}`}</b> <code class="faint">${placeOf(finding)}</code></summary>
<div class="steps">${quote !== null && html`<pre class="panel">${quote}</pre>`}<p class="detail">${detail}</p><p>${reason}</p>${steps}
${proof !== null && html`<p class="faint">To run the proof again: <code>stepflow prove ${runId} ${id}</code></p>`}</div></details>\n`;
}

export function findingsSection(report: RunReport): Html {
  const { runId, findings, baseline, gate } = report;
  if (findings.length === 0 && !baseline && !gate) return html``;
  const groups = [...SEVERITIES, "refuted"].map((name) => {
    const own = findings.filter(({ status, severity }) => name === (status === "refuted" ? status : severity));
    return html`${own.length > 0 && html`<h3 class="severity">${name}</h3>${own.map((finding) => entry(finding, runId))}`}`;
  });
  const fixed = (baseline?.fixed ?? []).map(
    (one) => html`<li>${one.title} <code class="faint">${placeOf(one)}</code></li>`,
  );
  return html`<h2>Findings</h2><p>${findingCounts(report)} ${gateLine(report)}</p>
${groups}${fixed.length > 0 && html`<h3 class="severity">fixed</h3><ul>${fixed}</ul>`}\n`;
}
