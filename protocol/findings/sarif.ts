// SARIF 2.1.0, in the subset that GitHub's code scanning reads.
import type { RunReport } from "../runs/run.js";
import { headline } from "../text.js";
import { type ReportedFinding, type Severity, standing } from "./finding.js";

export const LEVELS: Record<Severity, "error" | "warning" | "note"> = {
  critical: "error",
  high: "error",
  medium: "warning",
  low: "note",
  info: "note",
};

/** SARIF reads braces as placeholders, and brackets as links. */
function literal(text: string): string {
  return text.replace(/[{}]/g, "$&$&").replace(/[\\[\]]/g, "\\$&");
}

function ruleOf({ rule, severity }: ReportedFinding, script: string): object {
  const text = literal(`Findings of the rule "${rule}" in the stepflow workflow "${script}".`);
  return {
    id: rule,
    shortDescription: { text: literal(headline(rule, 200)) },
    fullDescription: { text },
    help: { text: `${text} A proved one has a proof that was run. To run it again: stepflow prove <this file> <id>` },
    defaultConfiguration: { level: LEVELS[severity] },
  };
}

/** `count` tells findings with the same fingerprint apart. `properties` has the whole finding, for `--baseline` and `prove`. */
function resultOf(finding: ReportedFinding, ruleIndex: number, count: number): object {
  const { title, detail, status, reason, path, line, endLine, baseline } = finding;
  const uri = path.split("/").map(encodeURIComponent).join("/");
  const region = { startLine: line ?? 1, endLine: endLine ?? 1 };
  return {
    ruleId: finding.rule,
    ruleIndex,
    level: LEVELS[finding.severity],
    message: { text: literal([title, detail, `Status: ${status}. ${reason}`].filter(Boolean).join("\n\n")) },
    locations: [{ physicalLocation: { artifactLocation: { uri, uriBaseId: "%SRCROOT%" }, region } }],
    partialFingerprints: { "stepflow/v1": `${finding.fingerprint}:${count}` },
    baselineState: baseline && (baseline === "new" ? "new" : "unchanged"),
    properties: { stepflow: finding },
  };
}

export function toSarif({ name, status, rehearsal, findings }: RunReport, version: string): object {
  const open = standing(findings);
  const rules = open.filter(({ rule }, at) => open.findIndex((other) => other.rule === rule) === at);
  const counts = new Map<string, number>();
  const results = open.map((finding) => {
    const count = (counts.get(finding.fingerprint) ?? 0) + 1;
    counts.set(finding.fingerprint, count);
    const ruleIndex = rules.findIndex(({ rule }) => rule === finding.rule);
    return resultOf(finding, ruleIndex, count);
  });
  return {
    $schema: "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "stepflow", semanticVersion: version, rules: rules.map((one) => ruleOf(one, name)) } },
        // GitHub takes the part before the slash as the category, so that an audit does not close a review's alerts.
        automationDetails: { id: `${name}/` },
        invocations: [{ executionSuccessful: status === "completed" && !rehearsal }],
        results,
      },
    ],
  };
}
