// How findings, the gate, refusals and warnings are worded, for the summary, the page and CI.
import { placeOf, type ReportedFinding, standing } from "../findings/finding.js";
import { onBase, type StepResult } from "../findings/proof.js";
import type { RefusedAction } from "../runs/events.js";
import type { RunReport } from "../runs/run.js";
import { formatCount, headline, plural } from "../text.js";
import { shortId } from "../work/tasks.js";
import { indent, listed } from "./format.js";

export function findingCounts({ findings, baseline }: Pick<RunReport, "findings" | "baseline">): string {
  const count = (fits: (finding: ReportedFinding) => boolean): string => formatCount(findings.filter(fits).length);
  const byStatus = ["proved", "unproved", "refuted"].map((name) => `${count(({ status }) => status === name)} ${name}`);
  const compared = ["new", "known"].map((name) => `${count((finding) => finding.baseline === name)} ${name}`);
  const against = baseline
    ? ` Against ${baseline.source}: ${compared.join(", ")}, ${formatCount(baseline.fixed.length)} fixed.`
    : "";
  return `${plural(findings.length, "finding")}: ${byStatus.join(", ")}.${against}`;
}

export function tagsOf({ severity, status, baseline }: ReportedFinding): string {
  return [severity, status, baseline].filter(Boolean).join(", ");
}

export function stepLine({ command, expect, base, exitCode }: StepResult): string {
  return `$ ${headline(command, 200)} (should ${expect}${onBase({ base })}: ${exitCode === null ? "did not finish" : `exit code ${exitCode}`})`;
}

export function gateLine({ gate, status }: Pick<RunReport, "gate" | "status">): string | undefined {
  if (!gate) return undefined;
  const { failOn, blocking, passed } = gate;
  if (blocking.length > 0) return `The gate fails: ${plural(blocking.length, "finding")} at ${failOn} or above.`;
  return passed
    ? `The gate passes: nothing at ${failOn} or above stands in its way.`
    : `The gate does not pass: the run is ${status}.`;
}

function findingItem(finding: ReportedFinding, withOutput: boolean): string[] {
  const { id, title, status, reason, evidence } = finding;
  const linesOf = (output: string): string[] => (withOutput && output.trim() ? output.trimEnd().split("\n") : []);
  return [
    `  - [${tagsOf(finding)}] ${headline(title, 200)} (${headline(placeOf(finding), 200)}) [${id}]`,
    ...(status === "proved" ? [] : [`      ${headline(reason, 400)}`]),
    ...(status === "refuted" && !withOutput ? [] : evidence).flatMap((step) => [
      `      ${stepLine(step)}`,
      ...linesOf(step.output).map((line) => `        | ${line}`),
    ]),
  ];
}

/** `withOutput` adds what each step of a proof has printed. */
export function findingLines(report: RunReport, { withOutput = false } = {}): string[] {
  const { runId, findings, baseline } = report;
  const open = standing(findings);
  const item = (finding: ReportedFinding): string[] => findingItem(finding, withOutput);
  const example = open.find(({ proof }) => proof);
  return [
    ...(open.length > 0
      ? listed(findingCounts(report), open, item)
      : findings.length > 0 || baseline
        ? [findingCounts(report)]
        : []),
    ...listed(
      "Refuted:",
      findings.filter(({ status }) => status === "refuted"),
      item,
    ),
    ...listed("Fixed:", baseline?.fixed ?? [], (one) => [
      `  - [${one.severity}] ${headline(one.title, 200)} (${headline(placeOf(one), 200)})`,
    ]),
    ...(example && !report.rehearsal ? [`To run a proof again: stepflow prove ${runId} ${example.id}`] : []),
  ];
}

export function refusalLines(refusals: readonly RefusedAction[]): string[] {
  return listed(`${plural(refusals.length, "action")} refused:`, refusals, ({ task, label, action, reason }) => [
    `  - ${label} [${shortId(task)}], ${headline(action, 60)}: ${reason}`,
  ]);
}

/** Those that the command has `printed` already are only counted. */
export function warningLines({ runId, warnings }: RunReport, printed: readonly string[]): string[] {
  const above = new Set(printed);
  const rest = warnings.filter((text) => !above.has(text));
  const count = warnings.length - rest.length;
  return [
    ...listed(`${plural(rest.length, count > 0 ? "earlier warning" : "warning")}:`, rest, (text) => [
      `  - ${indent(text, "    ").trimStart()}`,
    ]),
    ...(count > 0 ? [`${plural(count, "warning")} above, which \`stepflow show ${runId}\` lists.`] : []),
  ];
}
