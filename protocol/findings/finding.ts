import type { ProofStep, Verdict } from "./proof.js";

/** The most severe first. */
export const SEVERITIES = ["critical", "high", "medium", "low", "info"] as const;
export type Severity = (typeof SEVERITIES)[number];

/** A claim about a place in the code, with what checking it has shown. */
export interface Finding extends Verdict {
  title: string;
  severity: Severity;
  rule: string;
  /** Relative to the project's root, if it is in the project. */
  path: string;
  line: number | null;
  endLine: number | null;
  quote: string | null;
  detail: string;
  /** The commit that the place was looked up in. Unset for the checkout. */
  revision?: string;
  /** Where the proof's commands run, relative to the project's root. Unset for the root. */
  directory?: string;
  proof: ProofStep[] | null;
  /** A digest of the rule, the path and the text of the line. It stays the same when the line moves. */
  fingerprint: string;
}

export interface ReportedFinding extends Finding {
  /** Unique within the run. */
  id: string;
  /** Set if the run has a baseline, unless the finding is refuted. */
  baseline?: "new" | "known";
}

export type KnownFinding = Pick<ReportedFinding, "title" | "severity" | "rule" | "path" | "line" | "fingerprint">;

export interface Baseline {
  /** The run or the file that it was read from. */
  source: string;
  /** The most severe first. */
  findings: KnownFinding[];
}

export interface GateSettings {
  failOn?: Severity;
  baseline?: Baseline;
}

export function isAtLeast(severity: Severity, least: Severity): boolean {
  return SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(least);
}

/** The findings that are not refuted, the most severe first. */
export function standing<F extends Pick<Finding, "status" | "severity">>(findings: readonly F[]): F[] {
  return SEVERITIES.flatMap((level) =>
    findings.filter(({ status, severity }) => severity === level && status !== "refuted"),
  );
}

export function placeOf({ path, line }: Pick<Finding, "path" | "line">): string {
  return line === null ? path : `${path}:${line}`;
}

export function withIds(findings: readonly Finding[]): ReportedFinding[] {
  const counts = new Map<string, number>();
  return findings.map((finding) => {
    const stem = finding.fingerprint.slice(0, 8);
    const count = (counts.get(stem) ?? 0) + 1;
    counts.set(stem, count);
    return { id: count === 1 ? stem : `${stem}-${count}`, ...finding };
  });
}
