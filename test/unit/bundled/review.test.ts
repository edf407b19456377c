import { expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { errorsOf, FAILS, FAILURE, inTurn, labelsOf, PASSES, promptOf, testBundled } from "../../support/script.js";

const BASE = "b".repeat(40);
const REPRODUCED = { exitCode: 1, output: "wrong sum" };

/** Reviews a change to a.js in a project whose tests pass, unless `answers` say otherwise. */
const review = (answers, args) =>
  testBundled("review", {
    args,
    answers: {
      "list the changes against *": { output: "M\ta.js\n" },
      "find the folder": { output: "" },
      "find the commits": { output: `${BASE}\n` },
      testCommand: "make",
      "try the tests *": PASSES,
      "finding *": true,
      ...answers,
    },
  });
const claim = (problem, more) => ({
  problem,
  scenario: "Always",
  severity: "high",
  path: "a.js",
  line: 1,
  quote: "a - b",
  ...more,
});
const reproducible = (problem, more) =>
  claim(problem, {
    reproduction: { path: "t.js", content: problem, command: "node t.js", failsWith: "wrong sum", fix: "a + b" },
    ...more,
  });
const statuses = ({ findings }) => findings.map(({ title, status }) => `${title}: ${status}`);

test("with no change it pays for no agent, and with no diff it fails", async () => {
  const empty = await review({
    "list the changes against *": { output: "?\treport.sarif\n" },
    "find the folder": { output: "pkg/\n" },
  });
  expect([empty.result, labelsOf(empty, "agent")]).toEqual([
    "Nothing in pkg differs from HEAD, so there is nothing to review.",
    [],
  ]);
  const failed = await review({ "list the changes against *": { exitCode: 128, output: "bad revision\n" } }, "nowhere");
  expect([failed.status, ...errorsOf(failed)]).toEqual(matching("failed", /no diff against nowhere: bad revision$/));
});

test.each([
  ["fails on the change and passes on its base", [REPRODUCED, PASSES], "proved", /passes on its base/],
  [
    "passes only with the fix",
    [REPRODUCED, { exitCode: 1, output: "Cannot find module" }, REPRODUCED, PASSES],
    "proved",
    /with `a \+ b` in place of `a - b`/,
  ],
  ["passes on the change", [PASSES], "refuted", /1 refuted by code/],
  ["fails on the base too", [REPRODUCED, REPRODUCED], "refuted", /1 refuted by code/],
  ["fails for another reason", [FAILS], "unproved", /proves nothing.*A sceptic agrees/s],
])("a defect whose reproduction %s", async (_what, steps, status, text) => {
  const run = await review({ "review a.js": { findings: [reproducible("Subtracts")] }, "prove *": inTurn(...steps) });
  expect(run).toMatchObject({
    status: "completed",
    findings: [{ status }],
    result: expect.stringMatching(text),
    unusedAnswers: [],
  });
  expect(labelsOf(run).filter((label) => label.startsWith("prove"))).toHaveLength(steps.length);
  expect(labelsOf(run).includes("verify a.js")).toBe(status === "unproved");
});

test("a false claim hides no true one at its place, and the rest there are duplicates", async () => {
  const run = await review({
    "review a.js": {
      findings: [reproducible("False"), reproducible("True"), reproducible("Again"), claim("Invented", { line: 9 })],
    },
    "finding Invented": false,
    "prove True (1)": REPRODUCED,
    "prove *": PASSES,
  });
  expect(statuses(run).sort()).toEqual(["False: refuted", "Invented: refuted", "True: proved"]);
  expect(run.result).toMatch(
    /4 reported, 1 proved, 2 refuted by code, 0 refuted by a sceptic, 1 merged.*Also claimed here: Again/s,
  );
});

test("without tests a sceptic judges each claim, and one that gets no verdict says so", async () => {
  const run = await review(
    {
      "review a.js": {
        findings: ["Real", "Imagined", "Skipped"].map((problem, at) => claim(problem, { line: at + 1 })),
      },
      "verify a.js": { verdicts: [true, false].map((stands, at) => ({ number: at + 1, stands, reason: "Traced." })) },
    },
    { test: false },
  );
  expect(statuses(run)).toEqual(["Real: unproved", "Skipped: unproved"]);
  expect(run.result).toMatch(
    /Every defect is unproved.*Real.*A sceptic agrees: Traced.*Skipped.*No sceptic has checked it/s,
  );
  expect(promptOf(run, "review a.js")).not.toContain("reproduction");
});

test.each([
  [
    "pass on the base",
    [FAILS, PASSES, PASSES],
    [FAILS, PASSES],
    ["The change breaks `make`: proved"],
    /\*\*The change breaks `make`,\*\*/,
  ],
  ["fail on the base too", [FAILS, FAILS], [PASSES], [], /Every defect is unproved. `make` fails/],
  [
    "pass when they are run again",
    [FAILS, PASSES, PASSES],
    [PASSES],
    ["The change breaks `make`: refuted"],
    /not steady/,
  ],
])("tests that fail on the change and %s", async (_what, tries, proof, findings, text) => {
  const run = await review({
    "try the tests *": inTurn(...tries),
    "prove *": inTurn(...proof),
    "review a.js": { findings: [] },
  });
  expect(statuses(run)).toEqual(findings);
  expect(run.result).toMatch(text);
});

test("a large change gets an agent for each file, and what was not reviewed is named", async () => {
  const run = await review({
    "list the changes against *": { output: "M\ta.js\nM\tlong.js\nM\tlogo.png\n" },
    "diff long.js": { output: "+".repeat(20_000) },
    "diff logo.png": { output: "Binary files a/logo.png and b/logo.png differ\n" },
    "review a.js": FAILURE,
    "review long.js": { findings: [] },
  });
  expect(run).toMatchObject({ status: "partial" });
  expect(promptOf(run, "review long.js")).toContain("the diff in [rehearsed log]");
  expect(run.result).toMatch(
    /Angles reviewed: 0 of 4.*## Not reviewed\n\n- a.js: its review failed\n- logo.png: a binary file$/s,
  );
});
