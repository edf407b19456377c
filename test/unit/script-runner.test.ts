import { expect, test } from "vitest";
import { BUILT_IN_GLOBALS, SCRIPT_GLOBALS } from "../../protocol/setup/script-api.js";
import { matching } from "../support/matching.js";
import { ECHO, errorsOf, testScript } from "../support/script.js";

test.each([
  ["spins and catches", `for (;;) try { for (;;); } catch {}`, /computed for too long/],
  ["spins through promises", `for (;;) await null;`, /computed for too long/],
  ["waits for nothing", `await new Promise(() => {});`, /can never happen/],
  ["recurses without end", `const f = () => [f()];\nf();`, /script.js:1:\d+: RangeError/],
  ["spins in a regular expression", `/(a+)+$/.test("a".repeat(60) + "!");`, /computed for too long/],
  ["asks for agents without end", `for (;;) agent("more");`, /computed for too long/],
  ["logs without end", `for (;;) log("more");`, /computed for too long/],
  ["fans out over 20,001 items", `await parallel(Array(20_001).fill(1));`, /at most 20,000 items/],
  ["fans out without end", `await pipeline((function* () { for (;;) yield 1; })());`, /at most 20,000 items/],
  ["returns a cycle", `const a = {}; a.a = a; return a;`, /cannot be written as JSON/],
])("the interpreter ends a script that %s", async (_what, source, message) => {
  const run = await testScript(source);
  expect([run.status, ...errorsOf(run)]).toEqual(matching("failed", message));
});

test("fan-outs nest 50 deep, and no deeper", async () => {
  const nest = (depth) =>
    testScript(
      `const dive = (n) => n ? parallel([() => dive(n - 1)]).then(([one]) => one) : agent("floor"); return dive(${depth});`,
      { answers: ECHO },
    );
  expect(await nest(50)).toMatchObject({ result: "<floor>", failures: [] });
  expect(await nest(51)).toMatchObject({
    result: null,
    failures: [{ error: expect.stringMatching(/nest at most 50 deep/) }],
  });
});

test("common mistakes throw errors that say what to do", async () => {
  const run = await testScript(`
    const mistakes = [() => Date.now(), () => new Date(), () => Math.random(), () => new (new Date(0).constructor)(),
      () => phase("a", () => {}), () => agent({ prompt: "a" }), () => agent("a", { retries: -1 }), () => parallel(Promise.resolve([])),
      () => require("fs"), () => process.env, () => fetch("http://example.test")];
    await parallel(mistakes);`);
  expect(errorsOf(run)).toEqual(
    matching(
      /Date.now\(\) is not available.*--args/,
      /new Date\(\) is not available/,
      /Math.random\(\) is not available/,
      /new Date\(\) is not available/,
      /phase\(\) takes no callback/,
      /takes its prompt first/,
      /retries of agent\(\) must be a whole number/,
      /await missing/,
      /script.js:4:\d+: .*require is not defined.*job\(\)/,
      /process is not defined.*--args/,
      /fetch is not defined.*job\(\)/,
    ),
  );
});

test("an interpolated undefined warns, and one that the script spells out does not", async () => {
  const { warnings } = await testScript(
    `const item = {};\nawait agent("Find undefined behaviour");\nawait agent(\`Review \${item.path}\`);\nawait agent(\`Fix \${item}\`);`,
  );
  expect(warnings.map((text) => /^script.js:\d+(?=:\d+: the prompt contains)/.exec(text)[0])).toEqual([
    "script.js:3",
    "script.js:4",
  ]);
});

test("a rejection that nothing awaited is a failure, and args that were not given are undefined", async () => {
  const run = await testScript(
    `[1].forEach(async () => { await agent("a"); throw new Error("unseen"); }); return typeof args;`,
  );
  expect(run).toMatchObject({ result: "undefined", failures: [{ error: expect.stringContaining("unseen") }] });
});

test.each([
  ["coverage_target", [0.4, 0.95], { maxIterations: 2 }],
  ["empty_objective", [0.4], {}],
  ["stagnation", [0.5, 0.3, 0.5], { stagnationLimit: 2, maxIterations: 3 }],
  ["max_iterations", [0.1, 0.2], { maxIterations: 2 }],
])("iterate stops for %s", async (stopReason, coverages, options) => {
  const plan = (objective) => ({
    objective,
    taskSpecification: "",
    preservationConstraints: [],
    validationRequirements: [],
  });
  const qa = (specCoverage) => ({ verifiedBehaviors: [], unresolvedGaps: [], prioritizedTaskScope: [], specCoverage });
  const run = await testScript("return iterate(args);", {
    args: { spec: "Build it", ...options },
    answers: {
      "planner *": { $sequence: [...coverages.map(() => plan("more")), plan(" ")] },
      "qa *": { $sequence: coverages.map(qa) },
    },
  });
  const { result: value } = run;
  const isDone = stopReason === "coverage_target";
  expect(value).toMatchObject({ stopReason, iterations: coverages.length, status: isDone ? "completed" : "stopped" });
  expect(value.evidence.map(({ specCoverage }) => specCoverage)).toEqual(coverages);
  expect(errorsOf(run)).toEqual(isDone ? [] : [expect.stringContaining(stopReason)]);
});

test("the globals that check knows of are those of the interpreter", async () => {
  const { result: value } = await testScript("return Object.getOwnPropertyNames(globalThis);");
  expect(value.sort()).toEqual([...BUILT_IN_GLOBALS, ...SCRIPT_GLOBALS].sort());
});

test("a URL has its search parameters, and a number its separators", async () => {
  const { result: value } = await testScript(`
    const url = new URL("http://example.test/?a=1");
    url.searchParams.set("b", "x y");
    return [url.href, url.searchParams.get("a"), (-1234567.891).toLocaleString()];`);
  expect(value).toEqual(["http://example.test/?a=1&b=x+y", "1", "-1,234,567.891"]);
});
