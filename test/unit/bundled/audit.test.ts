import { expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { errorsOf, FAILS, FAILURE, inTurn, labelsOf, PASSES, promptOf, testBundled } from "../../support/script.js";

const gap = (scenario, more) => ({
  scenario,
  risk: "Money is lost.",
  severity: "medium",
  path: "a.js",
  line: 1,
  quote: scenario,
  mutation: "0",
  ...more,
});
const verdicts = (...stands) => ({ verdicts: stands.map((one, at) => ({ number: at + 1, stands: one, reason: "" })) });
const planOf = ({ result }) => result.match(/^\d+\. .*/gm);

/** The project's tests pass, and fail without its code. */
const SOUND_TESTS = { testCommand: "make", "try the tests (*)": PASSES, "try the tests without the code": FAILS };
/** With this much code, each module gets an agent of its own. */
const large = (...paths) => paths.map((path) => ({ path, bytes: 40_000 }));

test("a mutant that survives proves its gap, one that is caught refutes it, and sceptics judge only the rest", async () => {
  const comment = (scenario) => gap(scenario, { mutation: `${scenario} // only a comment` });
  const run = await testBundled("audit", {
    files: { "a.js": "missed\ncaught\nupheld\ndismissed\n" },
    answers: {
      ...SOUND_TESTS,
      "audit a.js": {
        findings: [
          gap("missed"),
          gap("missed"),
          gap("caught"),
          gap("invented"),
          comment("upheld"),
          comment("dismissed"),
        ],
      },
      "prove missed": PASSES,
      "prove caught": FAILS,
      "check a.js (1)": verdicts(true, false),
    },
  });
  expect(run).toMatchObject({ status: "completed", unusedAnswers: [] });
  expect(run.result).toContain(
    "6 reported, 1 proved, 2 refuted by code, 1 refuted by sceptics, 1 merged as duplicates",
  );
  expect(planOf(run)).toEqual(["1. **missed** (medium, proved)", "2. **upheld** (medium, unproved)"]);
  expect(run.findings.map(({ title, status }) => `${title}: ${status}`)).toEqual([
    "missed: proved",
    "caught: refuted",
    "invented: refuted",
    "upheld: unproved",
  ]);
  expect(promptOf(run, "check a.js (1)").match(/^\d\. \w+/gm)).toEqual(["1. upheld", "2. dismissed"]);
});

test.each([
  ["is turned off", { test: false }, {}, /test is false/],
  ["is not found", {}, { testCommand: null }, /No test command was found/],
  ["fails", { test: "make" }, { "try the tests (1)": FAILS }, /`make` fails in a scratch worktree/],
  ["is not steady", { test: "make" }, { "try the tests (*)": inTurn(PASSES, FAILS) }, /not steady/],
  ["cannot be run", { test: "make" }, { "try the tests (1)": FAILURE }, /could not be run. Overloaded/],
  ["does not load the code", { test: "make" }, { "try the tests*": PASSES }, /passes even without the source files/],
])("a test command that %s proves no gap", async (_what, args, answers, reason) => {
  const run = await testBundled("audit", {
    files: { "a.js": "missed" },
    args,
    answers: { ...answers, "audit a.js": { findings: [gap("missed")] } },
  });
  expect(run).toMatchObject({
    status: "completed",
    findings: [{ status: "unproved", proof: null }],
    unusedAnswers: [],
  });
  expect([run.result, run.logs.at(-1)]).toEqual(matching(reason, reason));
});

test("a tie of sceptics dismisses a gap, their failure leaves it unchecked, and the ranking can neither lose nor invent one", async () => {
  const run = await testBundled("audit", {
    answers: {
      "listFiles .": large("a.js", "b.js"),
      "finding *": true,
      "audit a.js": { findings: [gap("tied"), gap("minor", { severity: "low" }), gap("same", { severity: "high" })] },
      "audit b.js": { findings: [gap("alike", { path: "b.js" }), gap("alone", { path: "b.js" })] },
      "check a.js *": inTurn(verdicts(true, true, true), verdicts(false, true, true)),
      "check b.js *": FAILURE,
      "rank the findings": { groups: [{ numbers: [3, 99] }, { numbers: [1, 2, 3] }] },
    },
  });
  expect(run).toMatchObject({ status: "partial", unusedAnswers: [] });
  expect(planOf(run)).toEqual([
    "1. **alone** (medium, unproved, not checked by a sceptic)",
    "2. **same** (high, unproved)",
    "3. **minor** (low, unproved)",
  ]);
  expect(run.result).toContain("Where: a.js:1, b.js:1");
});

test("a test is kept only if it passes on the code and fails on the mutant, and gets one more try", async () => {
  const tests = (...paths) => ({ tests: paths.map((path, at) => ({ number: at + 1, path, content: `in ${path}` })) });
  const run = await testBundled("audit", {
    files: { "a.js": "first\nsecond\nthird\n" },
    args: { writeTests: true },
    answers: {
      ...SOUND_TESTS,
      "audit a.js": { findings: [gap("first"), gap("second"), gap("third")] },
      "prove *": PASSES,
      "write tests for a.js": inTurn(tests("good.js", "weak.js", "good.js"), tests("better.js", "wrong.js")),
      "try weak.js (2)": PASSES,
      "try wrong.js (1)": FAILS,
      "try * (1)": PASSES,
      "try * (2)": FAILS,
    },
  });
  expect(run).toMatchObject({ status: "completed", unusedAnswers: [] });
  expect(promptOf(run, "write tests for a.js")).toMatch(
    /1\. second.*weak.js was rejected. On the mutant.*good.js is taken/s,
  );
  expect(labelsOf(run).filter((label) => label.startsWith("save"))).toEqual(["save good.js", "save better.js"]);
  expect(run.result).toMatch(
    /new tests are on stepflow.*Test: good.js.*Test: better.js.*wrong.js was rejected. On the real code/s,
  );
});

test("it names the modules that it could not cover", async () => {
  const others = ["ui/Main.elm", "ui/Page.elm", "src/schema.sql", "README.md", "test/a.js"];
  const empty = Array.from({ length: 12 }, (_, index) => `src/empty${index}.js`);
  const run = await testBundled("audit", {
    args: { maxModules: 2 },
    answers: {
      "listFiles .": [...large("a.js", "b.js"), ...empty, ...others],
      "audit a.js": FAILURE,
      "audit b.js": { findings: [] },
    },
  });
  expect(run.status).toBe("partial");
  expect(run.result).toContain("Modules audited: 1 of 14.");
  expect(run.result.split("## Not audited\n\n")[1].split("\n")).toEqual(
    matching(
      "- a.js: its audit failed",
      ...Array(10).fill(/^- src\/empty\d+.js: past the limit of maxModules$/),
      "- 2 more: past the limit of maxModules",
      "- src/schema.sql: not in a language that audit knows",
      "- ui/Main.elm and 1 more .elm: not in a language that audit knows",
    ),
  );
});

test("small modules share an agent, a large project's are grouped by folder, and a folder with none fails", async () => {
  const audit = (files) =>
    testBundled("audit", { args: "ui", answers: { "listFiles ui": files, "audit *": { findings: [] } } });
  expect(labelsOf(await audit(["ui/Main.elm", "ui/Page.elm"]), "agent")).toEqual(["audit 2 modules"]);
  const many = Array.from({ length: 41 }, (_, index) => `ui/parts/${index}.js`);
  expect(labelsOf(await audit([...many, ...large("ui/a.js", "ui/b.js")]), "agent")).toEqual([
    "audit ui/a.js",
    "audit ui/b.js",
    "audit ui/parts/",
  ]);
  expect(errorsOf(await audit(["ui/README.md"]))).toEqual(matching(/no source modules under ui/));
});
