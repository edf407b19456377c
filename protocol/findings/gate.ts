// Compares a run's findings with a baseline, and decides its exit code.
import type { RunReport } from "../runs/run.js";
import { EXIT_CODES } from "../runs/status.js";
import {
  type Baseline,
  type GateSettings,
  isAtLeast,
  type KnownFinding,
  type ReportedFinding,
  standing,
} from "./finding.js";

const GATE_EXIT_CODE = 5;

type Gated = Pick<RunReport, "findings" | "baseline" | "gate">;

/** A known finding accounts for one finding at its place, and only for one that is no more severe. */
function compare({ findings, status }: RunReport, { source, findings: known }: Baseline): Gated {
  const unmatched = new Set(known);
  const matched = new Set<ReportedFinding>();
  const byPlace = new Map<string, KnownFinding[]>();
  for (const one of known) byPlace.set(one.fingerprint, [...(byPlace.get(one.fingerprint) ?? []), one]);
  const take = (finding: ReportedFinding, fits: (one: KnownFinding) => boolean): boolean => {
    const one = byPlace.get(finding.fingerprint)?.findLast((other) => unmatched.has(other) && fits(other));
    return one !== undefined && unmatched.delete(one);
  };
  const open = standing(findings);
  for (const finding of open)
    if (take(finding, (one) => isAtLeast(one.severity, finding.severity))) matched.add(finding);
  // A finding that has become more severe is new, but its earlier form is not fixed.
  for (const finding of open) if (!matched.has(finding)) take(finding, () => true);
  return {
    findings: findings.map((finding) =>
      finding.status === "refuted" ? finding : { ...finding, baseline: matched.has(finding) ? "known" : "new" },
    ),
    baseline: { source, fixed: status === "completed" ? [...unmatched] : [] },
  };
}

export function applyGate(report: RunReport, { failOn, baseline }: GateSettings): RunReport {
  const compared = { ...report, ...(baseline && compare(report, baseline)) };
  if (failOn === undefined) return compared;
  const blocking = standing(compared.findings)
    .filter((finding) => finding.baseline !== "known" && isAtLeast(finding.severity, failOn))
    .map(({ id }) => id);
  return { ...compared, gate: { failOn, passed: report.status === "completed" && blocking.length === 0, blocking } };
}

/** A run that did not complete keeps its own code, so that CI can tell a pause from a verdict. */
export function exitCodeOf({ status, gate }: RunReport): number {
  return status === "completed" && gate?.passed === false ? GATE_EXIT_CODE : EXIT_CODES[status];
}
