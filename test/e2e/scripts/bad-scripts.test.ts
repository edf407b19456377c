import { expect, test } from "vitest";
import { createProject } from "../../support/project.js";

test.each([
  ["a syntax error", `const a = 1;\nconst b = (;`, /script.js:2:12: Syntax error/],
  ["an import", `// comment\nimport fs from "node:fs";`, /script.js:2:1: .*job\(\)/],
  ["a script past 1 MiB", `//${"x".repeat(1024 * 1024)}`, /larger than 1 MiB/],
])("%s is refused before anything starts", async (_what, source, message) => {
  const project = await createProject({ engine: {} });
  const run = await project.run(source);
  expect(run.code).toBe(2);
  expect(run.stderr).toMatch(message);
  expect(project.runIds()).toEqual([]);
  expect((await project.engineStatus()).server).toBeNull();
});

test.each([
  ["waits for nothing", `await new Promise(() => {});`, /can never happen/],
  ["spins", `let n = 0;\nwhile (true) n++;`, /computed for too long/],
  ["eats memory", `const kept = [1e7, 53e7].map((bytes) => new ArrayBuffer(bytes));`, /ran out of memory/],
  ["recurses without end", `const f = () => [f()];\nf();`, /script.js:1:\d+: RangeError/],
])("a script that %s fails its run", async (_what, source, message) => {
  const project = await createProject();
  const run = await project.run(source);
  expect(run).toMatchObject({ code: 1, status: "failed" });
  expect(run.failures.at(-1).error).toMatch(message);
  expect(project.model.requests).toEqual([]);
});

test("a runaway that the interpreter cannot interrupt fails its run, and the work before it is kept", async () => {
  const project = await createProject();
  const run = await project.run(`await agent("first"); for (;;) "x".repeat(1e8);`);
  expect(run).toMatchObject({ code: 1, failures: [{ error: expect.stringMatching(/computed for too long/) }] });
  expect(run.usage.outputTokens).toBe(10);
  expect(project.workerPid()).toBeUndefined();
});

test("no constructor leads out of the interpreter", async () => {
  const project = await createProject();
  const run = await project.run(
    `
    const pending = agent("a");
    const error = await agent("b", { agentType: "none" }).catch((thrown) => thrown);
    const handles = [agent, parallel, log, console.log, budget.spent, URL, new URL("http://a.test"), structuredClone, args, pending, await pending, error, globalThis];
    const probe = "return [typeof process, typeof require, typeof WebAssembly, typeof host, typeof __TEMPORAL__].join()";
    const seen = await Promise.all(handles.map((handle) => handle.constructor.constructor(probe)()));
    return [...new Set(seen)];`,
    "--args",
    "{}",
  );
  expect(run.value).toEqual(["undefined,undefined,undefined,undefined,undefined"]);
});

test("a script that asks for 20,000 agents in one turn is no runaway", async () => {
  const project = await createProject();
  const run = await project.run(
    `parallel(Array.from({ length: 20_000 }, (_, n) => () => agent("Task " + n))); throw new Error("All asked");`,
  );
  expect(run).toMatchObject({ agents: { total: 20_000 }, failures: [{ error: expect.stringContaining("All asked") }] });
});
