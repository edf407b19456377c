// The job summary and the annotations of a run under GitHub Actions.
import { appendFileSync } from "node:fs";
import { placeOf, type ReportedFinding, standing } from "../protocol/findings/finding.js";
import { LEVELS } from "../protocol/findings/sarif.js";
import type { RunReport } from "../protocol/runs/run.js";
import { asMarkdownText, excerpt, headline } from "../protocol/text.js";
import { findingCounts, gateLine, stepLine, tagsOf } from "../protocol/wording/findings.js";
import { formatUsage } from "../protocol/work/usage.js";
import { isGitHubActions, printable } from "./terminal.js";

/** GitHub drops a step's summary if it is over 1 MiB. This leaves room for several runs in one step. */
const SUMMARY_BYTES = 300_000;
const TEXT_CHARS = 4000;

function annotate(level: string, properties: Record<string, string | number | null>, message: string): void {
  const escape = (text: string, marks: RegExp): string => printable(text).replace(marks, encodeURIComponent);
  const pairs = Object.entries(properties).flatMap(([name, value]) =>
    value === null ? [] : `${name}=${escape(String(value), /[%\n:,]/g)}`,
  );
  // Standard output is for the result, and the runner reads commands from both streams.
  process.stderr.write(`::${level} ${pairs.join(",")}::${escape(excerpt(message, TEXT_CHARS), /[%\n]/g)}\n`);
}

function annotateAll(report: RunReport): void {
  const { findings, failures, status, paused, runId } = report;
  for (const finding of standing(findings).filter(({ baseline }) => baseline !== "known")) {
    const { path: file, line, endLine, title, detail, reason, severity } = finding;
    const level = LEVELS[severity] === "note" ? "notice" : LEVELS[severity];
    annotate(
      level,
      { file, line, endLine, title: headline(title, 200) },
      [detail, `${tagsOf(finding)}. ${reason}`].filter(Boolean).join("\n"),
    );
  }
  if (status === "completed") return;
  const causes = [paused?.reason ?? [], failures.slice(-10).map(({ label, error }) => `${label}: ${error}`)].flat();
  annotate(status === "paused" ? "warning" : "error", { title: `${runId} is ${status}` }, causes.join("\n") || status);
}

/** Models' text goes into HTML blocks, where GitHub reads no Markdown, with every mark escaped. */
function text(given: string): string {
  return asMarkdownText(printable(excerpt(given, TEXT_CHARS))).replaceAll("\n", "&#10;");
}

function findingBlock(finding: ReportedFinding): string {
  const { title, detail, reason, quote, evidence } = finding;
  const steps = evidence.map((step) => `<pre>${text(`${stepLine(step)}\n${step.output}`)}</pre>`);
  const summary = `<b>${text(title)}</b> (${tagsOf(finding)}) <code>${text(placeOf(finding))}</code>`;
  return `<details><summary>${summary}</summary>${quote ? `<pre>${text(quote)}</pre>` : ""}<p>${text(detail)}</p><p>${text(reason)}</p>${steps.join("")}</details>`;
}

function summaryOf(report: RunReport): string {
  const { name, runId, status, usage, paused, findings, baseline, failures, refusals, warnings } = report;
  const section = (title: string, blocks: string[]): string[] => (blocks.length > 0 ? [`### ${title}`, ...blocks] : []);
  const line = (given: string): string => `<p>${text(given)}</p>`;
  const facts = [gateLine(report), paused?.reason, (findings.length > 0 || baseline) && findingCounts(report)];
  const blocks = [
    `## stepflow ${text(headline(name, 100))}: ${status}`,
    ...[...facts, `Run ${runId}, ${formatUsage(usage)}.`].flatMap((fact) => (fact ? line(fact) : [])),
    ...section(
      "Failures",
      failures.map(({ label, error }) => line(`${label}: ${error}`)),
    ),
    ...section("Findings", standing(findings).map(findingBlock)),
    ...section(
      "Fixed",
      (baseline?.fixed ?? []).map((one) => line(`${one.title} (${placeOf(one)})`)),
    ),
    ...section(
      "Refused",
      refusals.map(({ label, action, reason }) => line(`${label}, ${action}: ${reason}`)),
    ),
    ...section("Warnings", warnings.map(line)),
    ...section("Refuted", findings.filter((finding) => finding.status === "refuted").map(findingBlock)),
  ];
  let bytes = 0;
  const fitting = blocks.filter((block) => (bytes += Buffer.byteLength(block)) <= SUMMARY_BYTES);
  const rest =
    fitting.length < blocks.length ? [`The rest is left out. To see it: <code>stepflow show ${runId}</code>`] : [];
  return `${[...fitting, ...rest].join("\n\n")}\n\n`;
}

/** Does nothing outside GitHub Actions. */
export function reportToGitHub(report: RunReport): void {
  if (!isGitHubActions()) return;
  annotateAll(report);
  const file = process.env["GITHUB_STEP_SUMMARY"];
  if (file) appendFileSync(file, summaryOf(report));
}
