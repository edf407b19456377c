export const meta = {
  name: "audit",
  description: "Finds the behaviour that no test covers, proves each gap with a mutation, and ranks them into a testing plan",
  args: {
    type: ["string", "number", "object"],
    description: "The directory by itself, or an object with any of these",
    examples: ["src", { dir: "src", test: "npm test", writeTests: true }],
    additionalProperties: false,
    properties: {
      dir: { type: "string", default: ".", description: "The directory to audit" },
      maxModules: { type: "integer", minimum: 1, default: 40, description: "Only this many of the largest modules are audited" },
      test: { anyOf: [{ type: ["string", "null"] }, { const: false }], description: "The test command, or false for none. By default, it is looked for." },
      writeTests: { type: "boolean", default: false, description: "Also writes a test for each proved gap, and leaves those that hold on a branch" },
      testConcurrency: { type: "integer", minimum: 1, default: 1, description: "Suites that run at once. Raise it only if the tests share no port or database." },
      timeoutMs: { type: "integer", minimum: 1, description: "For each run of the suite. By default, a mutant gets 30 s plus ten times what the suite took." },
      sceptics: { type: "integer", minimum: 1, description: "Agents that judge the gaps that code could not decide. By default 2, and 1 for a small package." },
    },
  },
  reuse: true,
  phases: [
    { title: "Find", detail: "List the modules, and try the test command" },
    { title: "Audit", detail: "Read-only agents name each gap, with a mutation that would go unnoticed" },
    { title: "Prove", detail: "Run the tests on each mutation" },
    { title: "Check", detail: "Sceptics judge what code could not decide" },
    { title: "Rank", detail: "Merge duplicates, and order the rest by risk" },
  ],
};

const defaultOf = (name) => meta.args.properties[name].default;
const options = typeof args === "string" || typeof args === "number" ? { dir: String(args) } : (args ?? {});
const { dir = defaultOf("dir"), maxModules = defaultOf("maxModules"), testConcurrency = defaultOf("testConcurrency") } = options;
const { sceptics, test, timeoutMs, writeTests } = options;

const SEVERITIES = ["high", "medium", "low"];
const text = (description) => ({ type: "string", description });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const listOf = (name, properties) => object({ [name]: { type: "array", items: object(properties) } });
const oneLine = (value) => value.replace(/\s+/g, " ").trim();
const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const placeOf = ({ path, line }) => oneLine(line ? `${path}:${line}` : path);
const numbered = (gaps) => gaps.map((gap, index) => `${index + 1}. ${gap.scenario} (${placeOf(gap)}) ${gap.risk}`).join("\n");
const numberSchema = { type: "integer", minimum: 1 };

const SOURCE = /\.([cm]?[jt]sx?|vue|svelte|py|rb|go|rs|java|kt|scala|groovy|swift|mm?|c|cc|cpp|cxx|cs|fs|php|pl|pm|lua|r|jl|dart|exs?|erl|hs|ml|clj|zig|nim|sol|sh|bash|ps1)$/i;
const NOT_SOURCE = /(^|\/)[^./]*$|\.(md|rst|txt|json|ya?ml|toml|ini|xml|csv|lock|log|png|jpe?g|gif|svg|ico|pdf|zip|gz)$/i;
const OTHER_FOLDER = /(^|\/)(\.[^/]+|([^/]*[-_.])?(tests?|specs?)|__\w+__|e2e|fixtures|testdata|mocks|bench(marks?)?|examples?|docs?|node_modules|vendor|third_party|dist|generated)\//i;
const OTHER_FILE = /(^|\/)(\.|test_|conftest\.)[^/]*$|([._-](test|spec|bench)|\.(d|min|config|pb)|_pb2|Tests?)\.\w+$/;
/** In a project with more source files than this, the files of a small folder are one module. */
const SMALL_PROJECT_FILES = 40;
/** One agent reads this much source code. If all modules together are no larger, they share that agent. */
const READER_BYTES = 60_000;
const MAX_NAMED_GAPS = 10;

/** `unlisted` are the files that may be source code too, in a language that `SOURCE` does not list. */
function sourcesOf(files, top) {
  // Only the part below `dir` decides, so that any folder can be audited by its name.
  const name = top.split("/").findLast((part) => part !== "" && part !== ".");
  const candidates = files.filter(({ path }) => {
    const parts = path.split("/");
    const below = parts.slice(parts.indexOf(name) + 1).filter((part) => part !== "..").join("/");
    return !OTHER_FOLDER.test(below) && !OTHER_FILE.test(below);
  });
  const known = candidates.filter(({ path }) => SOURCE.test(path));
  const unlisted = candidates.filter(({ path }) => !SOURCE.test(path) && !NOT_SOURCE.test(path));
  return known.length > 0 ? { sources: known, unlisted } : { sources: unlisted, unlisted: [] };
}

function modulesOf(sources) {
  if (sources.length <= SMALL_PROJECT_FILES) return sources;
  const folders = Map.groupBy(sources, ({ path }) => path.slice(0, path.lastIndexOf("/") + 1) || "./");
  return [...folders].flatMap(([path, own]) => {
    const bytes = own.reduce((sum, file) => sum + file.bytes, 0);
    return own.length > 1 && bytes <= READER_BYTES ? [{ path, bytes, files: own.map((file) => file.path) }] : own;
  });
}

const filesOf = (modules) => modules.flatMap(({ path, files = [path] }) => files);
const nameOf = (modules) => (modules.length === 1 ? modules[0].path : `${modules.length} modules`);

/** The test command, if a mutation that it misses is a real gap. Otherwise the `reason` why not. */
async function findTests(modules) {
  if (test === false) return { reason: "test is false." };
  const { command, status, reason, durationMs } = await testCommand(test, { timeoutMs });
  if (status !== "passes") return { reason };
  // A mutant may loop for ever.
  const limit = timeoutMs ?? 30_000 + 10 * testConcurrency * durationMs;
  // Tests that load an installed copy of the code would pass on every mutant.
  const passesWithout = async (paths) => {
    const step = { command: `rm -f -- ${paths.map(quoted).join(" ")} && {\n${command}\n}`, expect: "fail", timeoutMs: limit };
    return (await prove(step, { label: "try the tests without the code" })).status === "refuted";
  };
  const everySource = async () => filesOf(sourcesOf(await listFiles(), ".").sources);
  if ((await passesWithout(filesOf(modules))) && (await passesWithout([...filesOf(modules), ...(await everySource())])))
    return { reason: `\`${command}\` passes even without the source files, so it does not test them.` };
  return { command, timeoutMs: limit };
}

// With one agent for each module, no prompt names another module, so a change to one leaves the others reusable.
async function audit(modules) {
  const [{ path, files }] = modules;
  const subject =
    modules.length > 1
      ? `these modules: ${filesOf(modules).join(", ")}. Read their code, then find and read the tests that exercise them`
      : `the module ${path}.${files ? " It is the source files in that folder itself, without its subfolders." : ""} Read its code, then find and read the tests that exercise it`;
  const report = await agent(
    `Audit the tests of ${subject}, wherever they are.
Report the behaviours that no test would catch if they broke: error paths, boundaries, ordering and concurrency first. Report at most ${modules.length > 1 ? 20 : 8}, and none if the code is well tested.
For each, quote the code and give a small mutation of it that breaks just that behaviour. The tests will be run on it, so do not run them yourself.`,
    {
      label: `audit ${nameOf(modules)}`,
      phase: "Audit",
      agentType: "explore",
      schema: listOf("findings", {
        scenario: { ...text("The missing test in one sentence: the input, and the result to expect"), pattern: "\\S" },
        risk: text("What a user would suffer if it broke"),
        severity: { type: "string", enum: SEVERITIES },
        path: { ...text("The file of the untested code"), minLength: 1 },
        line: { type: "integer" },
        quote: { ...text("The code to mutate, copied exactly, without line numbers"), pattern: "\\S", maxLength: 2000 },
        mutation: text("Valid code to put in place of the quote"),
      }),
    },
  );
  if (!report) return null;
  const distinct = Map.groupBy(report.findings, (gap) => JSON.stringify([gap.path, gap.line, gap.quote, gap.mutation]));
  return [...distinct.values()].map(([gap, ...copies]) => ({ ...gap, modules, copies: copies.length }));
}

const STRING_COMMENT_OR_SPACE = /("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`)|\/\*[^]*?\*\/|(?<=^|\s)(?:\/\/|#\s).*|\s/g;
const withoutComments = (code) => code.replace(STRING_COMMENT_OR_SPACE, "$1");
const mutantOf = ({ path, line, quote, mutation }) => ({ edits: [{ path, line, search: quote, replace: mutation }] });

async function proveGap(gap, tests) {
  const { scenario, risk, severity, path, line, quote, mutation, modules } = gap;
  const isAbsoluteFormOf = (own) => path.startsWith("/") && path.endsWith(`/${own}`);
  const own = filesOf(modules).find((one) => one === path.replace(/^\.\//, "") || isAbsoluteFormOf(one));
  gap.path = own ?? path;
  // Any suite misses a change to a comment, or to a file that is not code.
  const canRun = tests.command && own && withoutComments(quote) !== withoutComments(mutation);
  const proof = canRun ? { ...tests, ...mutantOf(gap), expect: "pass" } : undefined;
  gap.found = await finding({ title: scenario, detail: risk, rule: "missing-test", severity, path, line, quote, proof, phase: "Prove" });
  gap.line = gap.found.line;
}

/** Runs `work` on the items, `testConcurrency` at a time. A suite may need a port or a database to itself. */
function withTests(items, work) {
  const turns = Map.groupBy(items, (_, index) => index % testConcurrency);
  return pipeline([...turns.values()], async (own) => {
    for (const item of own) await work(item);
  });
}

/** Withdraws the gaps that a majority of the sceptics refute. */
async function check(gaps, count) {
  const [{ modules }] = gaps;
  const reviews = await parallel(
    Array.from({ length: count }, (_, index) => () =>
      agent(
        `You are a sceptic. Someone claims that there is no test for these scenarios:

${numbered(gaps)}

Try to refute each claim, by finding a test that covers it, or by reading the code and seeing that it cannot happen. Give a verdict on every number.`,
        {
          label: `check ${nameOf(modules)} (${index + 1})`,
          phase: "Check",
          agentType: "explore",
          schema: listOf("verdicts", {
            number: numberSchema,
            stands: { type: "boolean", description: "False if you refuted the claim" },
            reason: text("The test or the line that decides it"),
          }),
        },
      ),
    ),
  );
  for (const [index, gap] of gaps.entries()) {
    const votes = reviews.flatMap((review) => review?.verdicts.find(({ number }) => number === index + 1) ?? []);
    gap.isChecked = votes.length > 0;
    gap.isDismissed = gap.isChecked && votes.filter(({ stands }) => stands).length * 2 <= votes.length;
    if (gap.isDismissed) gap.found.withdraw();
  }
}

// The agent only groups and orders numbers, so it can neither invent a gap nor lose one.
async function rank(gaps) {
  const ranking =
    new Set(gaps.map(({ modules }) => modules)).size < 2
      ? null
      : await agent(
          `These test scenarios are missing from a code base:

${numbered(gaps)}

Put those that one and the same test would cover into a group. List every number once, with the groups in the order in which they should be written: the greatest risk first.`,
          {
            label: "rank the findings",
            agentType: "explore",
            schema: listOf("groups", { numbers: { type: "array", items: numberSchema } }),
          },
        );
  const unplaced = new Set(gaps);
  const groups = (ranking?.groups ?? []).map(({ numbers }) => numbers.map((number) => gaps[number - 1]).filter((gap) => unplaced.delete(gap)));
  return [...groups.filter((group) => group.length > 0), ...[...unplaced].map((gap) => [gap])];
}

/** Asks for a test of each gap, and keeps it as `gap.test` if it passes on the real code and fails on the mutant. */
async function proposeTests(gaps, tests, written) {
  const listing = gaps.map(
    (gap, index) =>
      `${index + 1}. ${gap.scenario}\nIt must fail if, in ${placeOf(gap)}, this:\n${gap.quote}\nis replaced with:\n${gap.mutation}${gap.rejection ? `\n${gap.rejection}` : ""}`,
  );
  const answer = await agent(
    `Write the missing tests. Give each one a new file of its own that \`${tests.command}\` runs, in the style of the existing tests. Each must pass on the code as it is, and test its behaviour, not its text.\n\n${listing.join("\n\n")}`,
    {
      label: `write tests for ${nameOf(gaps[0].modules)}`,
      agentType: "explore",
      schema: listOf("tests", { number: numberSchema, path: { ...text("A file that does not exist yet"), minLength: 1 }, content: text("All of that file") }),
    },
  );
  return async () => {
    for (const [index, gap] of gaps.entries()) {
      const { path, content } = answer?.tests.find(({ number }) => number === index + 1) ?? {};
      gap.rejection = path === undefined ? "No test was given." : Object.hasOwn(written, path) ? `${path} is taken by another test.` : undefined;
      if (gap.rejection) continue;
      // The tests that are already written take part, so that the set passes as a whole.
      const steps = [
        { ...tests, files: { ...written, [path]: content }, expect: "pass" },
        { ...tests, files: { [path]: content }, ...mutantOf(gap), expect: "fail" },
      ];
      const { status, reason, evidence } = await prove(steps, { label: `try ${path}` });
      const where = evidence.length === 1 ? "On the real code" : "On the mutant";
      if (status === "proved") [gap.test, written[path]] = [path, content];
      else gap.rejection = `The test in ${path} was rejected. ${where}: ${reason}\n${content}\n${evidence.at(-1).output}`;
    }
  };
}

/** Leaves the tests that hold on a branch, and returns its name. */
async function writeMissingTests(gaps, tests) {
  phase("Write");
  const written = {};
  for (let attempt = 0; attempt < 2; attempt++) {
    const groups = [...Map.groupBy(gaps.filter((gap) => !gap.test), ({ modules }) => modules).values()];
    for (const tryTests of await pipeline(groups, (own) => proposeTests(own, tests, written))) await tryTests?.();
  }
  if (Object.keys(written).length === 0) return undefined;
  const tree = await worktree("tests", { base: "HEAD" });
  for (const [path, content] of Object.entries(written)) {
    const folder = path.slice(0, path.lastIndexOf("/") + 1) || ".";
    const command = `mkdir -p -- ${quoted(folder)} && printf %s "$CONTENT" > ${quoted(path)} && git add --force -- ${quoted(path)}`;
    const saved = await job(command, { label: `save ${path}`, worktree: tree, env: { CONTENT: content }, rerun: true });
    if (!saved.ok) throw new Error(`The test ${path} cannot be saved: ${saved.error ?? saved.output}`);
  }
  return tree.branch;
}

function planEntry(group, index) {
  const [{ scenario, risk, found }] = group;
  const severity = SEVERITIES.find((level) => group.some((gap) => gap.severity === level));
  const isProved = ({ found: { status } }) => status === "proved";
  const places = group.map((gap) => `${placeOf(gap)}${isProved(gap) === isProved(group[0]) ? "" : ` (${gap.found.status})`}`);
  const doubt = found.status === "unproved" && !group.some(({ isChecked }) => isChecked) ? ", not checked by a sceptic" : "";
  const facts = [
    `Where: ${[...new Set(places)].join(", ")}`,
    `Risk: ${oneLine(risk)}`,
    ...group.filter(isProved).map(({ quote, mutation }) => `The tests pass with \`${oneLine(quote)}\` ${mutation.trim() ? `changed to \`${oneLine(mutation)}\`` : "removed"}`),
    ...group.flatMap((gap) => (gap.test ? `Test: ${oneLine(gap.test)}` : gap.rejection ? `No test was written: ${gap.rejection.split("\n")[0]}` : [])),
  ];
  return [`${index + 1}. **${oneLine(scenario)}** (${severity}, ${found.status}${doubt})`, ...facts.map((fact) => `   - ${fact}`)].join("\n");
}

function skippedLines(skipped) {
  const lines = skipped.slice(0, MAX_NAMED_GAPS).map(({ path }) => oneLine(path));
  if (skipped.length > lines.length) lines.push(`${skipped.length - lines.length} more`);
  return lines.map((line) => `- ${line}: past the limit of maxModules`);
}

function unlistedLines(unlisted) {
  return [...Map.groupBy(unlisted, ({ path }) => path.slice(path.lastIndexOf(".")))].map(([extension, files]) => {
    const more = files.length > 1 ? ` and ${files.length - 1} more ${extension}` : "";
    return `- ${oneLine(files[0].path + more)}: not in a language that audit knows`;
  });
}

phase("Find");
const { sources, unlisted } = sourcesOf(await listFiles(dir), dir);
const found = modulesOf(sources);
if (found.length === 0) throw new Error(`There are no source modules under ${dir}. Name another directory with --args.`);
const bySize = found.toSorted((a, b) => b.bytes - a.bytes);
const largest = new Set(bySize.slice(0, maxModules));
const modules = found.filter((module) => largest.has(module));
log(`Auditing ${modules.length} of ${found.length} modules`);
const tests = await findTests(modules);
if (!tests.command) log(`No gap can be proved: ${tests.reason}`);

phase("Audit");
const isSmall = modules.length <= SMALL_PROJECT_FILES && modules.reduce((sum, { bytes }) => sum + bytes, 0) <= READER_BYTES;
const readers = isSmall ? [modules] : modules.map((module) => [module]);
const results = await pipeline(readers, audit);
const reported = results.flatMap((gaps) => gaps ?? []);

phase("Prove");
await withTests(reported, (gap) => proveGap(gap, tests));
const withStatus = (status) => reported.filter((gap) => gap.found?.status === status);

phase("Check");
const undecided = Map.groupBy(withStatus("unproved"), (gap) => gap.modules);
await pipeline([...undecided.values()], (gaps) => check(gaps, sceptics ?? (isSmall ? 1 : 2)));

phase("Rank");
const dismissed = reported.filter(({ isDismissed }) => isDismissed);
const standing = [...withStatus("proved"), ...withStatus("unproved").filter(({ isDismissed }) => !isDismissed)];
const plan = await rank(standing.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity)));
const branch = writeTests && tests.command && (await writeMissingTests(withStatus("proved"), tests));

const failed = readers.filter((_, index) => results[index] === null).flat();
const copies = reported.reduce((sum, gap) => sum + gap.copies, 0);
const left = [
  ...failed.map(({ path }) => `- ${oneLine(path)}: its audit failed`),
  ...skippedLines(bySize.slice(maxModules)),
  ...unlistedLines(unlisted),
];
return [
  `# Testing plan for ${dir === "." ? "this project" : dir}`,
  `Modules audited: ${modules.length - failed.length} of ${found.length}. Findings: ${reported.length + copies} reported, ` +
    `${withStatus("proved").length} proved, ${withStatus("refuted").length} refuted by code, ${dismissed.length} refuted by sceptics, ` +
    `${standing.length - plan.length + copies} merged as duplicates.`,
  !tests.command && `Every gap is unproved. ${tests.reason} To name the command: --args '{"test": "..."}'`,
  branch && `The new tests are on ${branch}. Each passes on the real code, and fails on its mutant.`,
  writeTests && !branch && "No test was written.",
  "## Tests to write, the greatest risk first",
  plan.map(planEntry).join("\n") || "None in the modules that were audited.",
  left.length > 0 && `## Not audited\n\n${left.join("\n")}`,
]
  .filter(Boolean)
  .join("\n\n");
