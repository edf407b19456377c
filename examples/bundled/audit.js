export const meta = {
  name: "audit",
  description: "Finds the test scenarios that each module lacks, and ranks them into a testing plan",
  whenToUse: 'args: a directory, or { "dir": "src", "maxModules": 40, "sceptics": 2 }',
  phases: [
    { title: "Find", detail: "List the modules" },
    { title: "Audit", detail: "One read-only agent for each module" },
    { title: "Check", detail: "Sceptics try to refute each module's findings" },
    { title: "Rank", detail: "Merge duplicates, and order the rest by risk" },
  ],
};

const { dir = ".", maxModules = 40, sceptics = 2, ...unknown } = typeof args === "string" ? { dir: args } : (args ?? {});
if (Object.keys(unknown).length > 0) throw new Error(`There is no option "${Object.keys(unknown)[0]}". ${meta.whenToUse}`);
for (const [name, value] of Object.entries({ maxModules, sceptics })) {
  if (!Number.isInteger(value) || value < 1) throw new Error(`${name} must be a whole number above 0.`);
}

const SEVERITIES = ["high", "medium", "low"];
const text = (description) => ({ type: "string", description });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const listOf = (name, properties) => object({ [name]: { type: "array", items: object(properties) } });
const oneLine = (value) => value.replace(/\s+/g, " ").trim();
const numbered = (findings) =>
  findings.map(({ scenario, location, risk }, index) => `${index + 1}. ${scenario} (${location}) ${risk}`).join("\n");

async function audit({ path }) {
  const report = await agent(
    `Audit the tests of the module ${path}. Read its code, then find and read the tests that exercise it, wherever they are.
Report the behaviours that no test would catch if they broke: error paths, boundaries, ordering and concurrency first. Report at most 8, and none if the module is well tested.`,
    {
      label: `audit ${path}`,
      phase: "Audit",
      agentType: "explore",
      schema: listOf("findings", {
        scenario: text("The missing test in one sentence: the input, and the result to expect"),
        location: text("file:line of the untested code"),
        risk: text("What a user would suffer if it broke"),
        severity: { type: "string", enum: SEVERITIES },
      }),
    },
  );
  return report && report.findings.map((finding) => ({ ...finding, module: path }));
}

async function check(findings, { path }) {
  if (findings.length === 0) return [];
  const reviews = await parallel(
    Array.from({ length: sceptics }, (_, index) => () =>
      agent(
        `You are sceptic ${index + 1}. Someone claims that the module ${path} has no test for these scenarios:

${numbered(findings)}

Try to refute each claim, by finding a test that covers it, or by reading the code and seeing that it cannot happen. Give a verdict on every number.`,
        {
          label: `check ${path} (${index + 1})`,
          phase: "Check",
          agentType: "explore",
          schema: listOf("verdicts", {
            number: { type: "integer", minimum: 1 },
            stands: { type: "boolean", description: "False if you refuted the claim" },
            reason: text("The test or the line that decides it"),
          }),
        },
      ),
    ),
  );
  return findings.map((finding, index) => {
    const votes = reviews.flatMap((review) => review?.verdicts.find(({ number }) => number === index + 1) ?? []);
    const upheld = votes.filter(({ stands }) => stands).length;
    return { ...finding, isChecked: votes.length > 0, isRefuted: votes.length > 0 && upheld * 2 <= votes.length };
  });
}

// The agent only groups and controls numbers, so it can neither invent a finding nor lose one.
async function rank(findings) {
  const ranking =
    findings.length < 2
      ? null
      : await agent(
          `These test scenarios are missing from a code base:

${numbered(findings)}

Put those that one and the same test would cover into a group. List every number once, with the groups in the order in which they should be written: the greatest risk first.`,
          {
            label: "rank the findings",
            agentType: "explore",
            schema: listOf("groups", { numbers: { type: "array", items: { type: "integer", minimum: 1 } } }),
          },
        );
  const unplaced = new Set(findings);
  const groups = (ranking?.groups ?? []).map(({ numbers }) =>
    numbers.map((number) => findings[number - 1]).filter((finding) => unplaced.delete(finding)),
  );
  return [...groups.filter((group) => group.length > 0), ...[...unplaced].map((finding) => [finding])];
}

function planEntry(group, index) {
  const [{ scenario, risk }] = group;
  const severity = SEVERITIES.find((level) => group.some((finding) => finding.severity === level));
  const places = [...new Set(group.map(({ module, location }) => oneLine(`${location} (${module})`)))];
  const doubt = group.some(({ isChecked }) => isChecked) ? "" : ", not checked by a sceptic";
  return `${index + 1}. **${oneLine(scenario)}** (${severity}${doubt})\n   - Where: ${places.join(", ")}\n   - Risk: ${oneLine(risk)}`;
}

phase("Find");
const survey = await agent(
  `List the source modules under the directory "${dir}". A module is a folder or a large file with one responsibility, small enough for one reader to study whole. Leave out tests, dependencies, generated code and documents. Put the modules whose failure would hurt most first.`,
  {
    label: "find the modules",
    agentType: "explore",
    schema: listOf("modules", { path: text("Relative to the working directory") }),
  },
);
if (!survey) throw new Error("The modules could not be listed, so nothing was audited.");
const found = [...new Map(survey.modules.map((module) => [module.path, module])).values()];
if (found.length === 0) throw new Error(`There are no source modules under ${dir}. Name another directory with --args.`);
const modules = found.slice(0, maxModules);
log(`Auditing ${modules.length} of ${found.length} modules`);

phase("Audit");
const results = await pipeline(modules, audit, check);

phase("Rank");
const reported = results.flatMap((findings) => findings ?? []);
const standing = reported
  .filter(({ isRefuted }) => !isRefuted)
  .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
const plan = await rank(standing);

const failed = modules.filter((_, index) => results[index] === null);
const gaps = [
  ...failed.map(({ path }) => `- ${oneLine(path)}: its audit failed`),
  ...found.slice(maxModules).map(({ path }) => `- ${oneLine(path)}: past the limit of maxModules`),
];
return [
  `# Testing plan for ${dir === "." ? "this project" : dir}`,
  `Modules audited: ${modules.length - failed.length} of ${found.length}. Findings: ${reported.length} reported, ` +
    `${reported.length - standing.length} refuted by sceptics, ${standing.length - plan.length} merged as duplicates.`,
  "## Tests to write, the greatest risk first",
  plan.map(planEntry).join("\n") || "None in the modules that were audited.",
  ...(gaps.length > 0 ? ["## Not audited", gaps.join("\n")] : []),
].join("\n\n");
