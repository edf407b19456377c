export const meta = {
  name: "audit",
  description: "Finds the test scenarios that each module lacks, and ranks them into a testing plan",
  whenToUse: 'args: a directory, or { "dir": "src", "maxModules": 40, "sceptics": 2 }',
  reuse: true,
  phases: [
    { title: "Find", detail: "List the modules" },
    { title: "Audit", detail: "One read-only agent for each module" },
    { title: "Check", detail: "Sceptics try to refute each module's findings" },
    { title: "Rank", detail: "Merge duplicates, and order the rest by risk" },
  ],
};

const options = typeof args === "string" || typeof args === "number" ? { dir: String(args) } : (args ?? {});
const { dir = ".", maxModules = 40, sceptics = 2, ...unknown } = options;
if (Object.keys(unknown).length > 0) throw new Error(`There is no option "${Object.keys(unknown)[0]}". ${meta.whenToUse}`);
for (const [name, value] of Object.entries({ maxModules, sceptics })) {
  if (!Number.isInteger(value) || value < 1) throw new Error(`${name} must be a whole number above 0.`);
}

const SEVERITIES = ["high", "medium", "low"];
const text = (description) => ({ type: "string", description });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const listOf = (name, properties) => object({ [name]: { type: "array", items: object(properties) } });
const oneLine = (value) => value.replace(/\s+/g, " ").trim();
const numbered = (findings, place) =>
  findings.map((finding, index) => `${index + 1}. ${finding.scenario} (${finding[place]}) ${finding.risk}`).join("\n");

const SOURCE = /\.([cm]?[jt]sx?|vue|svelte|py|rb|go|rs|java|kt|scala|groovy|swift|mm?|c|cc|cpp|cxx|cs|fs|php|pl|pm|lua|r|jl|dart|exs?|erl|hs|ml|clj|zig|nim|sol|sh|bash|ps1)$/i;
const NOT_SOURCE = /(^|\/)[^./]*$|\.(md|rst|txt|json|ya?ml|toml|ini|xml|csv|lock|log|png|jpe?g|gif|svg|ico|pdf|zip|gz)$/i;
const OTHER_FOLDER = /(^|\/)(\.[^/]+|([^/]*[-_.])?(tests?|specs?)|__\w+__|e2e|fixtures|testdata|mocks|bench(marks?)?|examples?|docs?|node_modules|vendor|third_party|dist|generated)\//i;
const OTHER_FILE = /(^|\/)(\.|test_|conftest\.)[^/]*$|([._-](test|spec|bench)|\.(d|min|config|pb)|_pb2|Tests?)\.\w+$/;
/** In a project with more source files than this, the files of a folder share a reader if they have at most so many bytes. */
const SMALL_PROJECT_FILES = 40;
const FOLDER_BYTES = 60_000;
const MAX_NAMED_GAPS = 10;

/** `unlisted` are the files that may be source code too, in a language that `SOURCE` does not list. */
function sourcesOf(files) {
  // Only the part below `dir` decides, so that any folder can be audited by its name.
  const name = dir.split("/").findLast((part) => part !== "" && part !== ".");
  const candidates = files.filter(({ path }) => {
    const parts = path.split("/");
    const below = parts.slice(parts.indexOf(name) + 1).filter((part) => part !== "..").join("/");
    return !OTHER_FOLDER.test(below) && !OTHER_FILE.test(below);
  });
  const known = candidates.filter(({ path }) => SOURCE.test(path));
  const unlisted = candidates.filter(({ path }) => !SOURCE.test(path) && !NOT_SOURCE.test(path));
  return known.length > 0 ? { sources: known, unlisted } : { sources: unlisted, unlisted: [] };
}

// No prompt names another module, or how many there are, so a change to one leaves the others reusable.
function modulesOf(sources) {
  if (sources.length <= SMALL_PROJECT_FILES) return sources;
  const folders = Map.groupBy(sources, ({ path }) => path.slice(0, path.lastIndexOf("/") + 1) || "./");
  return [...folders].flatMap(([path, own]) => {
    const bytes = own.reduce((sum, file) => sum + file.bytes, 0);
    return own.length > 1 && bytes <= FOLDER_BYTES ? [{ path, bytes, isFolder: true }] : own;
  });
}

async function audit({ path, isFolder }) {
  const scope = isFolder ? " It is the source files in that folder itself, without its subfolders." : "";
  const report = await agent(
    `Audit the tests of the module ${path}.${scope} Read its code, then find and read the tests that exercise it, wherever they are.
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
        `You are a sceptic. Someone claims that the module ${path} has no test for these scenarios:

${numbered(findings, "location")}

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

// The agent only groups and orders numbers, so it can neither invent a finding nor lose one.
async function rank(findings) {
  const ranking =
    findings.length < 2
      ? null
      : await agent(
          `These test scenarios are missing from a code base:

${numbered(findings, "module")}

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
const { sources, unlisted } = sourcesOf(await listFiles(dir));
const found = modulesOf(sources);
if (found.length === 0) throw new Error(`There are no source modules under ${dir}. Name another directory with --args.`);
const bySize = found.toSorted((a, b) => b.bytes - a.bytes);
const largest = new Set(bySize.slice(0, maxModules));
const modules = found.filter((module) => largest.has(module));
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
  ...skippedLines(bySize.slice(maxModules)),
  ...unlistedLines(unlisted),
];
return [
  `# Testing plan for ${dir === "." ? "this project" : dir}`,
  `Modules audited: ${modules.length - failed.length} of ${found.length}. Findings: ${reported.length} reported, ` +
    `${reported.length - standing.length} refuted by sceptics, ${standing.length - plan.length} merged as duplicates.`,
  "## Tests to write, the greatest risk first",
  plan.map(planEntry).join("\n") || "None in the modules that were audited.",
  ...(gaps.length > 0 ? ["## Not audited", gaps.join("\n")] : []),
].join("\n\n");
