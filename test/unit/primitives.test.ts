import { testWorkflow } from "stepflow/testing";
import { expect, test } from "vitest";
import { matching } from "../support/matching.js";
import { scratchFolder } from "../support/project.js";
import { ECHO, errorsOf, FAILURE, labelsOf, PASSES, promptOf, testScript } from "../support/script.js";

test("agent() is a real promise, and a thrown entry is null and makes the run partial", async () => {
  const run = await testScript(
    `const loud = await agent("one").then((text) => text.toUpperCase());
     const pair = await Promise.all(["two", "three"].map((word) => agent(word)));
     const mixed = await parallel([() => { throw new Error("at once"); }, agent("four"), () => agent("five")]);
     return { loud, pair, mixed };`,
    { answers: ECHO },
  );
  expect(run).toMatchObject({
    status: "partial",
    result: { loud: "<ONE>", pair: ["<two>", "<three>"], mixed: [null, "<four>", "<five>"] },
    failures: [{ task: null, label: "parallel entry 1", error: expect.stringMatching(/^script.js:3:\d+: at once$/) }],
  });
});

test("a pipeline has no barrier between its stages", async () => {
  const run = await testScript(
    `return pipeline(["slow", "fast"], (item) => agent(item), (previous, item, index) => agent([index, item, previous].join(" ")));`,
    { answers: { ...ECHO, slow: { $afterMs: 1000, $answer: "late" } } },
  );
  expect(labelsOf(run)).toEqual(["slow", "fast", "1 fast <fast>", "0 slow late"]);
  expect(run.result).toEqual(["<0 slow late>", "<1 fast <fast>>"]);
});

test("in the stepcode dialect, which a folder or an option chooses, a failed agent throws and null is passed on", async () => {
  const script = `await agent("fine");
    return [await agent("bad").catch((error) => "threw " + error.message), await pipeline([null, 1], (item) => item, (previous) => "got " + previous)];`;
  const options = {
    cwd: scratchFolder({ "script.js": script, ".stepcode/workflows/saved/saved.js": script }),
    answers: { bad: FAILURE },
  };
  const expected = {
    status: "partial",
    result: ["threw Overloaded.", ["got null", "got 1"]],
    failures: [{ label: "bad" }],
  };
  expect(await testWorkflow("saved", options)).toMatchObject(expected);
  expect(await testWorkflow("script.js", { ...options, dialect: "stepcode" })).toMatchObject(expected);
  expect((await testWorkflow("script.js", options)).result).toEqual([null, [null, "got 1"]]);
});

test("a run whose agents all failed has failed, whatever the script returns", async () => {
  const run = await testScript(`await parallel([() => agent("a"), () => agent("b")]); return "all is well";`, {
    answers: { "*": FAILURE },
  });
  expect(run).toMatchObject({ status: "failed", result: "all is well" });
});

test("iterate does not complete while its check fails, whatever QA claims, and the planner sees the newest five rounds", async () => {
  const tasks = [{ task: "Write it", filesLikely: ["out/done"] }];
  // Step Code's shape of a plan.
  const plan = {
    objective: "goal",
    taskSpecification: tasks,
    rationale: "It is next",
    preservationConstraints: [],
    validationRequirements: [],
  };
  const answers = { "planner 2": plan, "check 7": PASSES, "check *": { exitCode: 2, output: "No such file" } };
  const iterate = (more) =>
    testScript("return iterate(args);", {
      args: { spec: "Build it", check: "ls done", stagnationLimit: 9, ...more },
      answers,
    });

  const stopped = await iterate({ maxIterations: 2 });
  expect(stopped).toMatchObject({
    status: "partial",
    result: { status: "stopped", stopReason: "max_iterations", specCoverage: 1 },
  });
  expect(errorsOf(stopped)).toEqual(matching(/its check fails/));
  expect(stopped.result.evidence[1].plan).toEqual(plan);
  expect(promptOf(stopped, "developer 2")).toContain(JSON.stringify(tasks));

  const run = await iterate({});
  expect(run).toMatchObject({ status: "completed", result: { status: "completed", iterations: 7 } });
  expect(run.result.evidence.slice(-2)).toMatchObject([false, true].map((ok) => ({ coverageDelta: 0, check: { ok } })));
  expect(promptOf(run, "planner 7")).toMatch(/Build it.*No such file/s);
  expect(promptOf(run, "planner 7").match(/(?<="iteration":)\d/g)).toEqual(["2", "3", "4", "5", "6"]);
});

test("iterate refuses bad options before it calls anything", async () => {
  const run = await testScript(
    `await parallel([{}, { spec: "a", maxIterations: 101 }].map((options) => () => iterate(options)));`,
  );
  expect([errorsOf(run), run.calls]).toEqual([matching(/needs a spec/, /from 1 to 100/), []]);
});
