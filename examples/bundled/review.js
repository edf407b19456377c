export const meta = {
  name: "review",
  description: "Reviews a diff from several angles, and reports the findings that a second agent could not refute",
  whenToUse: 'args: a revision or range, or { "base": "main", "angles": ["security"] }. Default: the uncommitted changes.',
  phases: [
    { title: "Diff", detail: "Collect the change" },
    { title: "Review", detail: "One agent for each angle" },
    { title: "Verify", detail: "One sceptic for each finding" },
  ],
};

const ANGLES = [
  "correctness: wrong results, missed cases, broken callers",
  "failure: errors that are lost, partial writes, races, leaks",
  "security: untrusted input, secrets, permissions",
  "tests: changed behaviour that no test would catch if it broke",
];
const SEVERITIES = ["high", "medium", "low"];

const { base = "HEAD", angles = ANGLES, ...unknown } = typeof args === "object" && args !== null ? args : { base: args ?? undefined };
if (Object.keys(unknown).length > 0) throw new Error(`There is no option "${Object.keys(unknown)[0]}". ${meta.whenToUse}`);
if (!Array.isArray(angles) || angles.length === 0) throw new Error('angles must be a list, such as ["security"].');

const text = (description) => ({ type: "string", description });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const oneLine = (value) => value.replace(/\s+/g, " ").trim();

phase("Diff");
// A branch is compared from where this one left it. A range is taken as it is, and has no untracked files.
const isRange = String(base).includes("..");
const diff = await job(
  isRange
    ? 'git diff --no-color --no-ext-diff --end-of-options "$BASE" --'
    : 'from=$(git merge-base --end-of-options "$BASE" HEAD) && git diff --no-color --no-ext-diff "$from" -- && git ls-files --others --exclude-standard | sed "s/^/New file, to be read whole: /"',
  { label: `diff against ${base}`, env: { BASE: base }, rerun: true },
);
if (!diff.ok) throw new Error(`There is no diff against ${base}: ${diff.error ?? diff.output.trim()}`);
if (diff.output.trim() === "") return `Nothing differs from ${base}, so there is nothing to review.`;
const change = `The change is the diff in ${diff.logPath}. Read all of it, and the code around it.`;

async function review(angle) {
  const report = await agent(
    `Review a change from this one angle. ${angle}.\n\n${change} Report only defects that the change brings in, at most 10, and none if it is sound.`,
    {
      label: `review ${angle.split(":")[0]}`,
      phase: "Review",
      agentType: "explore",
      schema: object({
        findings: {
          type: "array",
          items: object({
            location: text("file:line, after the change"),
            problem: text("The defect, in one sentence"),
            scenario: text("The input or the order of events that shows it"),
            severity: { type: "string", enum: SEVERITIES },
          }),
        },
      }),
    },
  );
  return report && report.findings;
}

async function verify(finding) {
  const verdict = await agent(
    `A reviewer claims that a change has this defect at ${finding.location}: ${finding.problem}\nIt shows when: ${finding.scenario}\n\n${change} Try to refute the claim. It stands only if you can trace the scenario through the code, or make it happen.`,
    {
      label: `verify ${finding.location}`,
      phase: "Verify",
      agentType: "review",
      schema: object({ stands: { type: "boolean" }, reason: text("The line or the run that decides it") }),
    },
  );
  return { ...finding, verdict };
}

phase("Review");
const results = await pipeline(angles, review, (findings) => Promise.all(findings.map(verify)));

const reported = results.flatMap((findings) => findings ?? []);
const standing = reported
  .filter(({ verdict }) => verdict?.stands !== false)
  .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
const places = [...new Set(standing.map(({ location }) => oneLine(location)))];
const describe = ({ problem, scenario, severity, verdict }) =>
  `- **${oneLine(problem)}** (${severity}${verdict ? "" : ", not verified"})\n  - When: ${oneLine(scenario)}` +
  (verdict ? `\n  - Verified: ${oneLine(verdict.reason)}` : "");
const missed = angles.filter((_, index) => results[index] === null);
return [
  `# Review of the change against ${base}`,
  `Angles reviewed: ${angles.length - missed.length} of ${angles.length}. Findings: ${reported.length} reported, ${reported.length - standing.length} refuted.`,
  ...places.flatMap((place) => [`## ${place}`, standing.filter(({ location }) => oneLine(location) === place).map(describe).join("\n")]),
  ...(missed.length > 0 ? ["## Not reviewed", missed.map((angle) => `- ${angle}`).join("\n")] : []),
].join("\n\n");
