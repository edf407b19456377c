export const meta = {
  name: "review",
  description: "Reviews a diff from several angles, and proves each defect with a reproduction",
  args: {
    type: ["string", "number", "object"],
    description: "A revision or a range by itself, or an object with any of these",
    examples: ["main", { base: "main..topic", angles: ["security"], test: "npm test" }],
    additionalProperties: false,
    properties: {
      base: { type: ["string", "number"], default: "HEAD", description: "A revision to compare with, or a range. HEAD reviews the uncommitted changes." },
      angles: {
        type: "array",
        items: { type: "string" },
        minItems: 1,
        description: "What to look for",
        default: [
          "correctness: wrong results, missed cases, broken callers",
          "failure: errors that are lost, partial writes, races, leaks",
          "security: untrusted input, secrets, permissions",
          "tests: changed behaviour that no test would catch if it broke",
        ],
      },
      test: { anyOf: [{ type: ["string", "null"] }, { const: false }], description: "The test command, or false for none. By default, it is looked for." },
      timeoutMs: { type: ["number", "null"], minimum: 0, description: "For each command. By default, 10 minutes." },
    },
  },
  reuse: true,
  phases: [
    { title: "Diff", detail: "Collect the change, and try the test command" },
    { title: "Review", detail: "Read-only agents name each defect, with a reproduction" },
    { title: "Prove", detail: "Run each reproduction on the change and on its base" },
    { title: "Verify", detail: "A sceptic judges what code could not decide" },
  ],
};

const SEVERITIES = ["high", "medium", "low"];

const defaultOf = (name) => meta.args.properties[name].default;
const options = typeof args === "object" && args !== null ? args : { base: args ?? undefined };
const { base = defaultOf("base"), angles = defaultOf("angles"), test, timeoutMs } = options;

const text = (description) => ({ type: "string", description });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const oneLine = (value) => value.replace(/\s+/g, " ").trim();

/** What a job gives of a command's output. */
const OUTPUT_CHARS = 20_000;
const PAGE_LINES = 100;
/** One agent reviews a change of up to this many characters. A larger one gets an agent for each file. */
const REVIEWER_CHARS = 30_000;

// Agents can read only the current folder, so the diff is limited to that.
// A branch is compared from where this one left it. A range is taken as it is, and has no untracked files.
const isRange = String(base).includes("..");
const rangeEnd = isRange ? String(base).split(/\.{2,3}/)[1] || "HEAD" : undefined;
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
      files.push({ path: unquoted(path), old: unquoted(old ?? path), isUntracked: status === "?", isDeleted: status === "D" });
    // A rehearsal runs no command.
    if (output.startsWith("[rehearsed")) return [{ path: "example.js", old: "example.js" }];
  }
  // An earlier review may have left its report in the project.
  return files.filter(({ path, isUntracked }) => !(isUntracked && path.endsWith(".sarif")));
}

/** Whether the file in the working tree is not as the range leaves it. */
async function isOtherVersion(path) {
  if (!isRange) return false;
  const env = { TO: rangeEnd, NEW: path };
  const { output } = await git(`compare ${path} with the working tree`, `${DIFF} --numstat --end-of-options "$TO" -- "$NEW"`, env);
  return /^[\d-]+\t/.test(output);
}

// An agent is given one file's part of the change, without commit or blob ids, so a push leaves the others reusable.
async function withChange({ path, old, isUntracked }) {
  if (isUntracked) {
    const { output } = await git(`inspect ${path}`, 'git --literal-pathspecs ls-files --others --eol -- "$NEW" && { wc -c -- "$NEW" || true; }', { NEW: path });
    const size = Number(/^ *(\d+)/m.exec(output)?.[1] ?? 0);
    return { path, size, isBinary: /^i\/\s+w\/-text/.test(output), change: `The change has the new file ${path}. Read all of it, and the code around it.` };
  }
  const command = `${DIFF} --end-of-options "$from" -- "$OLD" "$NEW" | sed "/^index /d"`;
  const [{ output, logPath }, isOutdated] = await Promise.all([git(`diff ${path}`, command, { OLD: old, NEW: path }), isOtherVersion(path)]);
  const advice = isOutdated
    ? "The working tree has another version of this file, so trust the diff where they differ."
    : "Read the code around it too.";
  const change =
    output.length < OUTPUT_CHARS
      ? `The change has this diff of ${path}. ${advice}\n\n${output}`
      : `The change has the diff in ${logPath}, of ${path}. Read all of it. ${advice}`;
  return { path, size: output.length < OUTPUT_CHARS ? output.length : Infinity, isBinary: /^Binary files .* differ$/m.test(output), isOutdated, change };
}

/** The commits before and after the change. The latter is unset for the files as they are. */
async function findCommits() {
  const start = isRange ? String(base).split(/\.{2,3}/)[0] || "HEAD" : base;
  const resolve = (name) => `git rev-parse --verify --end-of-options "$${name}^{commit}"`;
  const first = !isRange ? 'echo "$from"' : String(base).includes("...") ? 'git merge-base --end-of-options "$START" "$END"' : resolve("START");
  const { output } = await git("find the commits", isRange ? `${first} && ${resolve("END")}` : first, { START: start, END: rangeEnd ?? "" });
  const [before, after] = output.match(/^[0-9a-f]{40,}$/gm) ?? [];
  return { before, after };
}

/** The test command, if it can be relied on. Otherwise the `reason` why not. */
async function findTests(files) {
  if (test === false) return { reason: "test is false." };
  const { before, after } = commits;
  const { command, status, reason } = await testCommand(test, { base: after, timeoutMs });
  if (status === "passes") return { command };
  if (status !== "fails" || (await testCommand(command, { base: before, timeoutMs })).status !== "passes") return { reason };
  // A finding needs a place, so this one goes to the first changed file that is still there.
  const { path } = files.find(({ isDeleted }) => !isDeleted) ?? (await listFiles())[0];
  const proof = [
    { command, timeoutMs, base: after, expect: "fail" },
    { command, timeoutMs, base: before, expect: "pass" },
  ];
  const broken = await finding({ title: `The change breaks \`${command}\``, rule: "broken-tests", severity: "high", path, proof, revision: after });
  return broken.status === "refuted" ? { reason: `\`${command}\` is not steady.` } : { command, isBroken: true };
}

const nameOf = (files) => (files.length === 1 ? files[0].path : `${files.length} files`);
const changeOf = (files) => files.map(({ change }) => change).join("\n\n");

const REPRODUCTION = object({
  path: { ...text("A new file, beside the project's tests"), minLength: 1 },
  content: text("A small test that asserts the right behaviour"),
  command: { ...text("The command that runs only that file"), pattern: "\\S" },
  failsWith: { ...text("Text that is printed only when that assertion fails, such as its message"), pattern: "\\S" },
  fix: text("Code to put in place of the quote, with which the test passes"),
});

async function review(files, { command }) {
  const claim = object({
    problem: { ...text("The defect, in one sentence"), pattern: "\\S" },
    scenario: text("The input or the order of events that shows it"),
    severity: { type: "string", enum: SEVERITIES },
    path: { ...text("A file that exists after the change"), minLength: 1 },
    line: { type: "integer" },
    quote: { ...text("The code at fault as it is after the change, copied exactly, without line numbers or diff marks"), pattern: "\\S", maxLength: 2000 },
  });
  if (command) claim.properties.reproduction = REPRODUCTION;
  const report = await agent(
    [
      `Review a change from these angles:\n${angles.map((angle) => `- ${angle}`).join("\n")}`,
      "Report only defects that the change brings in, here or in code that depends on it: each once, at most 15, and none if it is sound.",
      command &&
        `The project's tests run with \`${command}\`. Wherever a test can show a defect, give a reproduction. It will be run for you, and must fail on the change, and pass on the code before it or, if that lacks the feature, with your fix.`,
      changeOf(files),
    ]
      .filter(Boolean)
      .join("\n\n"),
    { label: `review ${nameOf(files)}`, phase: "Review", agentType: "explore", schema: object({ findings: { type: "array", items: claim } }) },
  );
  return report && report.findings.map((one) => ({ ...one, files, reproduction: command && one.reproduction }));
}

function record({ problem, scenario, severity, path, line, quote }, proof, revision = commits.after) {
  return finding({ title: problem, detail: scenario, rule: "defect", severity, path, line, quote, proof, revision });
}

/**
 * A reproduction must also pass somewhere, or its failure shows nothing. That is the base, unless the claim is about code
 * that the base lacks: then it is the change with the reviewer's fix.
 */
async function reproduce(claim) {
  const { path, line, quote, reproduction } = claim;
  const step = { files: { [reproduction.path]: reproduction.content }, command: reproduction.command, timeoutMs };
  const fails = { ...step, base: commits.after, expect: "fail", output: reproduction.failsWith };
  const found = await record(claim, [fails, { ...step, base: commits.before, expect: "pass" }]);
  if (found.status === "proved" || found.evidence.length < 2) return found;
  const before = await record(claim, undefined, commits.before);
  before.withdraw();
  const isOldDefect = before.status !== "refuted" && found.status === "refuted" && found.evidence[1].output.includes(reproduction.failsWith);
  if (isOldDefect) return found;
  found.withdraw();
  return record(claim, [fails, { ...step, base: commits.after, edits: [{ path, line, search: quote, replace: reproduction.fix }], expect: "pass" }]);
}

/** Groups the claims by the line that their quote is on, the most severe first. Each whose place is made up is refuted. */
async function groupByPlace(claims) {
  const real = [];
  for (const claim of claims.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))) {
    const found = await record(claim);
    if (found.status === "refuted") {
      claim.found = found;
    } else {
      found.withdraw();
      real.push(Object.assign(claim, { place: found.line ? `${found.path}:${found.line}` : found.path }));
    }
  }
  return [...Map.groupBy(real, ({ place }) => place).values()];
}

/**
 * Tries the claims at one place until one is proved, so that a false one cannot hide a true one. Returns those left
 * standing: the proved one, and the first that code could not decide if it is more severe. The rest are duplicates.
 */
async function settle(claims) {
  const tried = new Set();
  const open = [];
  for (const claim of claims) {
    const key = JSON.stringify(claim.reproduction);
    if (key !== undefined && tried.has(key)) continue;
    tried.add(key);
    if (claim.reproduction) claim.found = await reproduce(claim);
    if (claim.found?.status !== "refuted") open.push(claim);
    if (claim.found?.status === "proved") break;
  }
  const proved = open.find(({ found }) => found?.status === "proved");
  const kept = [open[0]?.severity !== proved?.severity && open[0], proved].filter(Boolean);
  const duplicates = claims.filter((claim) => !kept.includes(claim) && claim.found?.status !== "refuted");
  for (const claim of duplicates) claim.found?.withdraw();
  for (const claim of kept) {
    claim.found ??= await record(claim);
    claim.duplicates = claim === kept.at(-1) ? duplicates : [];
  }
  return kept;
}

/** Withdraws the claims that a sceptic refutes. */
async function verify(claims) {
  const [{ files }] = claims;
  const wording = ({ problem, scenario }) => `${problem} It shows when: ${scenario}`;
  const listing = claims.map((claim, index) => `${index + 1}. At ${claim.place}: ${[claim, ...claim.duplicates].map(wording).join("\nOr: ")}`);
  const verdict = object({ number: { type: "integer", minimum: 1 }, stands: { type: "boolean" }, reason: text("The line or the run that decides it") });
  const answer = await agent(
    `A reviewer claims that a change has these defects:\n\n${listing.join("\n")}\n\nTry to refute each claim. It stands only if you can trace the scenario through the code, or make it happen. Give a verdict on every number.\n\n${changeOf(files)}`,
    { label: `verify ${nameOf(files)}`, agentType: "review", schema: object({ verdicts: { type: "array", items: verdict } }) },
  );
  for (const [index, claim] of claims.entries()) {
    claim.verdict = answer?.verdicts.find(({ number }) => number === index + 1);
    if (claim.verdict?.stands === false) claim.found.withdraw();
  }
}

function describe({ problem, scenario, severity, found, verdict, reproduction, duplicates }) {
  const [, control] = found.evidence;
  const evidence =
    found.status === "proved"
      ? [`Proof: \`${oneLine(reproduction.command)}\` fails on the change, and passes ${control.base === commits.before ? "on its base" : `with \`${oneLine(reproduction.fix)}\` in place of \`${oneLine(found.quote)}\``}`]
      : [reproduction && oneLine(found.reason), verdict ? `A sceptic agrees: ${oneLine(verdict.reason)}` : "No sceptic has checked it"];
  const others = [...new Set(duplicates.map((other) => oneLine(other.problem)))].filter((other) => other !== oneLine(problem));
  const facts = [`When: ${oneLine(scenario)}`, ...evidence, ...others.map((other) => `Also claimed here: ${other}`)];
  return [`- **${oneLine(problem)}** (${severity}, ${found.status})`, ...facts.filter(Boolean).map((fact) => `  - ${fact}`)].join("\n");
}

phase("Diff");
const files = await Promise.all((await changedFiles()).map(async (file) => ({ ...file, ...(await withChange(file)) })));
const folder = /^(.+)\/$/m.exec((await git("find the folder", "git rev-parse --show-prefix")).output)?.[1];
const scope = folder ? ` in ${folder}` : "";
if (files.length === 0) return `Nothing${scope} differs from ${base}, so there is nothing to review.`;
const commits = await findCommits();
const tests = await findTests(files);
if (!tests.command) log(`No defect can be proved: ${tests.reason}`);

phase("Review");
const readable = files.filter(({ isBinary }) => !isBinary);
const isSmall = readable.length > 0 && readable.reduce((sum, { size }) => sum + size, 0) <= REVIEWER_CHARS;
const parts = isSmall ? [readable] : readable.map((file) => [file]);
log(`Changed files: ${files.length}. Reviewers: ${parts.length}.`);
const results = await pipeline(parts, (part) => review(part, tests));
const reported = results.flatMap((claims) => claims ?? []);

phase("Prove");
const kept = [];
for (const claims of await groupByPlace(reported)) kept.push(...(await settle(claims)));

phase("Verify");
const undecided = kept.filter(({ found }) => found.status === "unproved");
await pipeline([...Map.groupBy(undecided, (claim) => claim.files).values()], verify);

const standing = kept.filter(({ verdict }) => verdict?.stands !== false);
const refuted = reported.filter(({ found }) => found?.status === "refuted").length;
const missed = parts.filter((_, index) => results[index] === null).flat();
const gaps = [
  ...missed.map(({ path }) => `- ${oneLine(path)}: its review failed`),
  ...files.filter(({ isBinary }) => isBinary).map(({ path }) => `- ${oneLine(path)}: a binary file`),
];
const outdated = readable.filter(({ isOutdated }) => isOutdated).map(({ path }) => oneLine(path));
return [
  `# Review of the change${scope} against ${base}`,
  `Files: ${files.length}. Angles reviewed: ${missed.length === 0 && parts.length > 0 ? angles.length : 0} of ${angles.length}. ` +
    `Findings: ${reported.length} reported, ${standing.filter(({ found }) => found.status === "proved").length} proved, ${refuted} refuted by code, ` +
    `${kept.length - standing.length} refuted by a sceptic, ${reported.length - refuted - kept.length} merged as duplicates.`,
  tests.isBroken && `**The change breaks \`${tests.command}\`,** which passes on its base.`,
  !tests.command && `Every defect is unproved. ${tests.reason} To name the command: --args '{"test": "..."}'`,
  outdated.length > 0 && `The working tree has another version of ${outdated.join(", ")}. For a full review, check out the end of the range.`,
  ...standing.map((claim) => `## ${oneLine(claim.place)}\n\n${describe(claim)}`),
  gaps.length > 0 && `## Not reviewed\n\n${gaps.join("\n")}`,
]
  .filter(Boolean)
  .join("\n\n");
