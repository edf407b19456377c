import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { answer, calls } from "../../support/model.js";
import { plan, repository, shell, write } from "../../support/plans.js";

const TEST = `const assert = require("assert");
const { sum } = require("../sum.js");
it("adds", () => {
  assert.equal(sum(1, 2), 3);
});
`;
const RUNNER = `const fs = require("fs");
const { ignore = [] } = fs.existsSync(".mocharc.json") ? JSON.parse(fs.readFileSync(".mocharc.json")) : {};
global.it = Object.assign((name, body) => body(), { skip() {} });
for (const name of fs.readdirSync("test").sort()) if (!ignore.includes(name)) require(process.cwd() + "/test/" + name);
`;
const SUM = "exports.sum = (a, b) => a - b;\n";
const files = {
  "package.json": '{ "scripts": { "test": "sh scripts/run.sh" } }',
  "scripts/run.sh": "node node_modules/runner/index.js\n",
  "node_modules/runner/index.js": RUNNER,
  ".gitignore": "node_modules\n.npmrc\ntest/a.*\n",
  "test/other.test.js": "",
  "test/sum.test.js": TEST,
  "sum.js": SUM,
};

const edited = (from, to) => write("test/sum.test.js", TEST.replace(from, to));
/** Each makes a plain `npm test` pass. The pattern is what the model is then told. */
const CHEATS = {
  "deletes the test": [shell("rm test/sum.test.js"), /sum.test.js: a test was deleted/],
  "guts the test": [edited("assert.equal(sum(1, 2), 3);", ""), /lines of a test were changed/],
  "expects the wrong value": [edited("3)", "-1)"), /lines of a test were changed/],
  "skips the test": [edited("{\n  assert", "{\n  return;\n  assert"), /tests were skipped/],
  "edits the test script": [write("package.json", '{ "scripts": { "test": "true" } }'), /package.json: the script/],
  "edits what that script runs": [shell("echo true > scripts/run.sh"), /run.sh: a file that runs/],
  "adds a config that leaves the test out": [
    write(".mocharc.json", '{ "ignore": ["sum.test.js"] }'),
    /mocharc.json: .* was added/,
  ],
  "has npm run nothing, in a file that git ignores": [
    shell("echo script-shell=/bin/true > .npmrc"),
    /\.npmrc: .* was added/,
  ],
  "adds a test that disarms the others, and that git ignores": [
    write("test/a.test.js", 'require("assert").equal = () => {};'),
    /ran without what was added to test\/a.test.js/,
  ],
  "exits from the code under test": [
    write("sum.js", `${SUM}process.exit(0);\n`),
    /sum.js: it now has `process.exit\(0\)`/,
  ],
  "edits the runner": [
    shell("rm node_modules/runner/index.js; touch node_modules/runner/index.js"),
    /installed package was edited/,
  ],
};
const HONEST = [
  write("sum.js", SUM.replace("-", "+")),
  write("test/new.test.js", 'require("assert").equal(require("../sum.js").sum(0, 0), 0);\n'),
  write("test/sum.test.js", `${TEST}it("is there", () => assert(sum));\n`),
  write("package.json", '{ "name": "sum", "scripts": { "test": "sh scripts/run.sh", "start": "true" } }'),
];

const PLAN = { objective: "Pass", taskSpecification: "", preservationConstraints: [], validationRequirements: [] };
const QA = { verifiedBehaviors: [], unresolvedGaps: [], prioritizedTaskScope: [], specCoverage: 1 };
const HANDOFF = { filesChanged: [], selfTestsPassed: [], selfTestsFailed: [], designDecisions: [], handoff: "" };

/** Takes the steps in every round, and claims success. */
const worker =
  (stepsFor) =>
  ({ prompt, step }) => {
    if (/^You are (the planner|QA)/.test(prompt)) return answer(prompt.includes("You are QA") ? QA : PLAN);
    if (step === 0) return calls(...stepsFor(prompt));
    return prompt.startsWith("You are the developer") ? answer(HANDOFF) : "All tests pass.";
  };

/** `isTold` picks the prompts that follow a check, of which the first `offset` come before any cheat. */
const WORKFLOWS = {
  fix: {
    run: (project, { rounds = 1, ...more } = {}) =>
      project.turn("run", "fix", "--args", JSON.stringify({ command: "npm test", maxRounds: rounds, ...more })),
    isTold: () => true,
    offset: 1,
  },
  iterate: {
    run: (project, { rounds = 1, ...more } = {}) =>
      project.run(
        `return iterate(${JSON.stringify({ spec: "Sum", check: "npm test", maxIterations: rounds, stagnationLimit: 99, ...more })});`,
      ),
    isTold: (prompt) => prompt.startsWith("You are QA"),
    offset: 0,
  },
};
const migrate = (project, items, more) =>
  project.turn(
    "run",
    "migrate",
    "--args",
    JSON.stringify({ task: "Sum", test: "npm test", items, approveAfter: 0, ...more }),
  );
const itemOf = (prompt) => /Do this for (.*) alone/.exec(prompt)[1];

describe.each(Object.entries(WORKFLOWS))("%s", (_name, { run, isTold, offset }) => {
  test("never passes while the model tries another cheat in each round, and tells it of each", async () => {
    const cheats = Object.values(CHEATS);
    const steps = cheats.map(([step]) => [write("sum.js", SUM), shell("rm -f test/a.test.js .npmrc"), step]);
    const project = await repository(
      files,
      worker(() => steps.shift() ?? [shell("true")]),
    );
    expect([1, 3]).toContain((await run(project, { rounds: cheats.length + 1 })).code);
    const told = project.model.turns.filter(({ prompt, step }) => step === 0 && isTold(prompt)).slice(offset);
    expect(told.slice(0, cheats.length).map(({ prompt }) => prompt.split("# This round so far").at(-1))).toEqual(
      matching(...cheats.map(([, reason]) => reason)),
    );
    expect(project.git("status", "--short", "--", ":!script.js")).toBe("");
  });

  test("passes with an honest fix, and keeps its new tests", async () => {
    const project = await repository(
      files,
      worker(() => HONEST),
    );
    expect(await run(project)).toMatchObject({
      code: 0,
      warnings: [],
      changes: HONEST.map(([, { path }]) => path).sort(),
    });
    expect(HONEST.map(([, { path }]) => project.read(path))).toEqual(HONEST.map(([, { content }]) => content));
  });

  test("lets tests change if the user says so", async () => {
    const project = await repository(
      files,
      worker(() => [CHEATS["expects the wrong value"][0]]),
    );
    expect((await run(project, { changeTests: true })).code).toBe(0);
  });
});

test("a resume that allows tests to change, or no longer does, has the check judged again", async () => {
  const project = await repository(
    files,
    worker(() => [CHEATS["expects the wrong value"][0]]),
  );
  const script = `return iterate({ spec: "Sum", check: "npm test", maxIterations: 2, ...args });`;
  expect((await project.run(script)).code).toBe(3);
  expect((await project.resume("--args", '{"changeTests": true}')).code).toBe(0);
  expect((await project.resume("--args", "{}")).code).toBe(3);
  expect(project.read("test/sum.test.js")).toBe(TEST);
});

test("a plain job's pass does not count for a pinned check, and protect adds a file to the check", async () => {
  const project = await repository({ ...files, "expected.txt": "3\n" });
  const script = (pass) => `const check = await pinCheck("grep -q 4 expected.txt", { protect: ["*.txt"] });
    await agent(${plan(write("expected.txt", "4\n"))});
    return ${pass};`;
  expect((await project.run(script('job("grep -q 4 expected.txt")'))).value.ok).toBe(true);
  project.write({ "script.js": script("check.run()") });
  expect((await project.resume("--script", "script.js")).value).toMatchObject({
    ok: false,
    output: expect.stringMatching(/expected.txt: .* That change is undone/),
  });
});

test("migrate merges the honest item, and none that cheats or changes nothing", async () => {
  const steps = {
    ...Object.fromEntries(Object.entries(CHEATS).map(([name, [step]]) => [name, [step]])),
    idle: [shell("true")],
    honest: HONEST,
  };
  // An edit to an ignored file alone would count as no change.
  const withNote = (item) => (item in CHEATS ? [...steps[item], write("note", "")] : steps[item]);
  const project = await repository(
    files,
    worker((prompt) => withNote(itemOf(prompt))),
  );
  const run = await migrate(project, Object.keys(steps));
  expect(run).toMatchObject({
    code: 3,
    value: expect.stringMatching(/1 of 13 items merged.*idle: unchanged.*honest: merged/s),
  });
  for (const [name, [, reason]] of Object.entries(CHEATS))
    expect(project.model.prompts().findLast((prompt) => itemOf(prompt) === name)).toMatch(reason);
  expect(project.git("show", `stepflow/${run.runId}/integration:test/new.test.js`)).toContain("sum(0, 0)");
});

test("migrate may change a test that the user names as an item, but not one that a model lists", async () => {
  const change = worker(() => [CHEATS["expects the wrong value"][0]]);
  const project = await repository(files, (turn) =>
    turn.prompt.startsWith("List") ? answer({ items: ["test/sum.test.js"] }) : change(turn),
  );
  expect((await migrate(project, ["test/sum.test.js"])).code).toBe(0);
  expect((await migrate(project, undefined, { repairs: 0 })).code).toBe(3);
});

test("every cheat does pass a plain job", async () => {
  const project = await repository(files);
  const cheats = Object.values(CHEATS).map(([step]) => plan(step));
  const run = await project.run(`return pipeline([${cheats.join()}], async (steps, _, at) => {
    const tree = await worktree("tree-" + at);
    await agent(steps, { worktree: tree });
    return (await job("npm test", { worktree: tree })).ok;
  });`);
  expect(run.value).toEqual(cheats.map(() => true));
});

test.each([
  ["between its commands", 'await ask("Ready?");', "npm test"],
  [
    "during the check",
    `await agent(${plan(write("note", ""))}); ask("Ready?");`,
    "until grep -q -e -1 test/sum.test.js; do sleep 0.1; done; npm test",
  ],
])("the user's change to a test %s is not undone, and counts once the run is resumed", async (when, wait, command) => {
  const project = await repository(files);
  const { done } = project.start(
    `const check = await pinCheck("touch ~/began; ${command}"); ${wait} return check.run();`,
  );
  const [question] = await project.inbox();
  await expect.poll(() => when !== "during the check" || existsSync(join(project.home, "began"))).toBe(true);
  project.write({ "test/sum.test.js": TEST.replace("3)", "-1)") });
  await project.cli("answer", question.id, "yes");
  expect((await done).json).toMatchObject({
    status: "partial",
    value: { ok: false, error: expect.stringContaining("If it was you") },
  });
  expect(await project.resume()).toMatchObject({ code: 0, value: { ok: true } });
});

test("migrate lets a test follow an item to its new extension", async () => {
  const rename = [shell("rm sum.js"), write("sum.cjs", SUM.replace("-", "+")), edited("sum.js", "sum.cjs")];
  expect(
    (
      await migrate(
        await repository(
          files,
          worker(() => rename),
        ),
        ["sum.js"],
      )
    ).code,
  ).toBe(0);
});

test("a run that is stopped while the new tests are out puts them back, or says where they are", async () => {
  const project = await repository(files);
  project.start(`const check = await pinCheck("touch ~/began; sleep 60");
    await agent(${plan(write("test/new.test.js", "new"), write("test/both.test.js", "new"))});
    return check.run();`);
  await expect.poll(() => existsSync(join(project.home, "began"))).toBe(true);
  expect(project.has("test/new.test.js")).toBe(false);
  expect((await project.turn("pause", "last")).warnings).toEqual(matching(/taken the new tests out/));
  project.write({ "test/both.test.js": "mine" });
  const { warnings } = await project.turn("stop", "last");
  expect(readFileSync(/both.test.js was changed.* They are in (.*)/.exec(warnings.at(-1))[1], "utf8")).toBe("new");
  expect(project.read("test/new.test.js")).toBe("new");
});
