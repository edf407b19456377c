export const meta = {
  name: "review",
  description: "Reviews a diff from several angles, and reports the findings that a second agent could not refute",
  whenToUse: 'args: a revision or range, or { "base": "main", "angles": ["security"] }. Default: the uncommitted changes.',
  reuse: true,
  phases: [
    { title: "Diff", detail: "Collect the change" },
    { title: "Review", detail: "One agent for each changed file and angle" },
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

/** What a job gives of a command's output. */
const OUTPUT_CHARS = 20_000;
const PAGE_LINES = 100;

// Agents can read only the current folder, so the diff is limited to that.
// A branch is compared from where this one left it. A range is taken as it is, and has no untracked files.
const isRange = String(base).includes("..");
const FROM = isRange ? "from=$BASE" : 'from=$(git merge-base --end-of-options "$BASE" HEAD)';
const DIFF = "git --literal-pathspecs -c core.quotePath=false diff --no-color --no-ext-diff --find-renames --relative";

async function git(label, command, env) {
  const result = await job(`set -o pipefail; ${FROM} && ${command}`, {
    label,
    phase: "Diff",
    env: { BASE: base, ...env },
    rerun: true,
  });
  if (!result.ok) throw new Error(`There is no diff against ${base}: ${result.error ?? result.output.trim()}`);
  return result;
}

const ESCAPES = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Git quotes a name that has a quote or a control character in it, as C does. */
function unquoted(name) {
  const character = (_, octal, letter) => (octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[letter] ?? letter));
  return name.startsWith('"') ? name.slice(1, -1).replace(/\\(?:(\d{3})|(.))/g, character) : name;
}

async function changedFiles() {
  const untracked = isRange ? "true" : String.raw`git -c core.quotePath=false ls-files --others --exclude-standard | awk '{ print "?\t" $0 }'`;
  const list = `{ ${DIFF} --name-status --end-of-options "$from" -- && ${untracked}; }`;
  const files = [];
  for (let first = 1; first === files.length + 1; first += PAGE_LINES) {
    const { output } = await git(`list the changes against ${base}`, `${list} | sed -n ${first},${first + PAGE_LINES - 1}p`);
    if (output.length >= OUTPUT_CHARS) throw new Error("The names of the changed files are too long to be listed.");
    for (const [, status, old, path] of output.matchAll(/^([A-Z?])\d*\t(?:([^\t\n]+)\t)?([^\t\n]+)$/gm))
      files.push({ path: unquoted(path), old: unquoted(old ?? path), isUntracked: status === "?" });
    // A rehearsal runs no command.
    if (output.startsWith("[rehearsed")) return [{ path: "example.js", old: "example.js" }];
  }
  return files;
}

/** Whether the file in the working tree is not as the range leaves it. */
async function isOtherVersion(path) {
  if (!isRange) return false;
  const env = { TO: String(base).split(/\.{2,3}/)[1] || "HEAD", NEW: path };
  const { output } = await git(`compare ${path} with the working tree`, `${DIFF} --numstat --end-of-options "$TO" -- "$NEW"`, env);
  return /^[\d-]+\t/.test(output);
}

// An agent is given one file's part of the change, without commit or blob ids, so a push leaves the others reusable.
async function withChange({ path, old, isUntracked }) {
  const intro = "The part of the change that concerns you is";
  if (isUntracked) {
    const { output } = await git(`inspect ${path}`, 'git --literal-pathspecs ls-files --others --eol -- "$NEW"', { NEW: path });
    return { path, isBinary: /^i\/\s+w\/-text/.test(output), change: `${intro} the new file ${path}. Read all of it, and the code around it.` };
  }
  const command = `${DIFF} --end-of-options "$from" -- "$OLD" "$NEW" | sed "/^index /d"`;
  const [{ output, logPath }, isOutdated] = await Promise.all([git(`diff ${path}`, command, { OLD: old, NEW: path }), isOtherVersion(path)]);
  const advice = isOutdated
    ? "The working tree has another version of this file, so trust the diff where they differ."
    : "Read the code around it too.";
  const change =
    output.length < OUTPUT_CHARS
      ? `${intro} this diff of ${path}. ${advice}\n\n${output}`
      : `${intro} the diff in ${logPath}, of ${path}. Read all of it. ${advice}`;
  return { path, isBinary: /^Binary files .* differ$/m.test(output), isOutdated, change };
}

async function review({ path, change, angle }) {
  const report = await agent(
    `Review a change from this one angle. ${angle}.\nReport only defects that the change brings in, here or in code that depends on it: at most 10, and none if it is sound.\n\n${change}`,
    {
      label: `review ${angle.split(":")[0]} of ${path}`,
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

async function verify(finding, change) {
  const verdict = await agent(
    `A reviewer claims that a change has this defect at ${finding.location}: ${finding.problem}\nIt shows when: ${finding.scenario}\nTry to refute the claim. It stands only if you can trace the scenario through the code, or make it happen.\n\n${change}`,
    {
      label: `verify ${finding.location}`,
      phase: "Verify",
      agentType: "review",
      schema: object({ stands: { type: "boolean" }, reason: text("The line or the run that decides it") }),
    },
  );
  return { ...finding, verdict };
}

phase("Diff");
const files = await Promise.all((await changedFiles()).map(withChange));
const folder = /^(.+)\/$/m.exec((await git("find the folder", "git rev-parse --show-prefix")).output)?.[1];
const scope = folder ? ` in ${folder}` : "";
if (files.length === 0) return `Nothing${scope} differs from ${base}, so there is nothing to review.`;

phase("Review");
const parts = files.flatMap((file) => (file.isBinary ? [] : angles.map((angle) => ({ ...file, angle }))));
log(`Changed files: ${files.length}. Reviewers: ${parts.length}.`);
const results = await pipeline(parts, review, (findings, { change }) => Promise.all(findings.map((finding) => verify(finding, change))));

const reported = results.flatMap((findings) => findings ?? []);
const standing = reported
  .filter(({ verdict }) => verdict?.stands !== false)
  .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
const places = [...new Set(standing.map(({ location }) => oneLine(location)))];
const describe = ({ problem, scenario, severity, verdict }) =>
  `- **${oneLine(problem)}** (${severity}${verdict ? "" : ", not verified"})\n  - When: ${oneLine(scenario)}` +
  (verdict ? `\n  - Verified: ${oneLine(verdict.reason)}` : "");
const missed = parts.filter((_, index) => results[index] === null);
const covered = angles.filter((angle) => parts.length > 0 && !missed.some((part) => part.angle === angle));
const gaps = [
  ...missed.map(({ path, angle }) => `- ${oneLine(path)}: ${angle}`),
  ...files.filter(({ isBinary }) => isBinary).map(({ path }) => `- ${oneLine(path)}: a binary file`),
];
const outdated = files.filter(({ isOutdated, isBinary }) => isOutdated && !isBinary).map(({ path }) => oneLine(path));
return [
  `# Review of the change${scope} against ${base}`,
  `Files: ${files.length}. Angles reviewed: ${covered.length} of ${angles.length}. Findings: ${reported.length} reported, ${reported.length - standing.length} refuted.`,
  ...(outdated.length > 0 ? [`The working tree has another version of ${outdated.join(", ")}. For a full review, check out the end of the range.`] : []),
  ...places.flatMap((place) => [`## ${place}`, standing.filter(({ location }) => oneLine(location) === place).map(describe).join("\n")]),
  ...(gaps.length > 0 ? ["## Not reviewed", gaps.join("\n")] : []),
].join("\n\n");
