import { readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { testWorkflow } from "stepflow/testing";
import { describe, expect, test } from "vitest";
import { escapeRegExp } from "../../protocol/text.js";
import { fitsPattern } from "../../workflows/script/answer-matcher.js";
import { matching } from "../support/matching.js";
import { scratchFolder } from "../support/project.js";
import { ECHO, errorsOf, labelsOf, testScript } from "../support/script.js";

test("a test gives plain answers, sees each call as the script made it, and leaves no trace", async () => {
  const cwd = scratchFolder({
    "ship.js": `phase("Look");
      const scan = await agent("Scan " + args.dir, { label: "scan", agentType: "explore", timeoutMs: 5 });
      const verdict = await agent("Judge " + scan, { label: "verdict", schema: { type: "object" } });
      const tests = await job("npm test", { label: "tests", env: { CI: 1 }, phase: "Test" });
      log("exit", tests.exitCode);
      await sleep(86_400_000);
      return [verdict, tests.ok, tests.output, await ask("Ship it?", { choices: ["yes", "no"] }), await agent("Left out")];`,
  });
  const answers = { scan: "text", verdict: { ok: false }, tests: { exitCode: 1, output: "boom" }, "Ship it?": "no" };
  const run = await testWorkflow(pathToFileURL(join(cwd, "ship.js")), { cwd, args: { dir: "src" }, answers });
  expect(run).toEqual({
    status: "completed",
    result: [{ ok: false }, false, "boom", "no", "[rehearsed answer to: Left out]"],
    calls: [
      {
        kind: "agent",
        label: "scan",
        phase: "Look",
        prompt: "Scan src",
        options: { agentType: "explore", timeoutMs: 5 },
      },
      {
        kind: "agent",
        label: "verdict",
        phase: "Look",
        prompt: "Judge text",
        options: { agentType: "general", schema: { type: "object" } },
      },
      { kind: "job", label: "tests", phase: "Test", command: "npm test", options: { env: { CI: "1" } } },
      { kind: "timer", label: "sleep 86400000", options: { ms: 86_400_000 } },
      { kind: "question", label: "Ship it?", phase: "Look", prompt: "Ship it?", options: { choices: ["yes", "no"] } },
      { kind: "agent", label: "Left out", phase: "Look", prompt: "Left out", options: { agentType: "general" } },
    ],
    failures: [],
    logs: ["exit 1"],
    warnings: [],
    findings: [],
    unusedAnswers: [],
  });
  expect(readdirSync(cwd)).toEqual(["ship.js"]);
});

describe("keys", () => {
  test("an exact label wins over patterns, and an earlier pattern over a later one", async () => {
    const run = await testScript(
      `return parallel(["r:a.js", "r:b.js", "r:c/d.ts", "r.x", "constructor"].map((label) => agent("p", { label })));`,
      {
        answers: { "r:*.js": "first", "r:*": "second", "r:b.js": "exact" },
      },
    );
    expect(run.result).toEqual(["first", "exact", "second", ...Array(2).fill("[rehearsed answer to: p]")]);
  });

  test("a long prompt is matched as it is shown, and as a whole", async () => {
    const long = (word) => `${word}\n${"and so on ".repeat(20)}until ${word}`;
    const args = ["shown", "whole", "end"].map(long);
    const script = "return parallel(args.map((prompt) => agent(prompt)));";
    const [shown] = labelsOf(await testScript(script, { args }));
    expect(shown).toMatch(/^shown and so on .*…$/);
    const answers = { [shown]: "1", [long("whole")]: "2", "*until end": "3" };
    expect((await testScript(script, { args, answers })).result).toEqual(["1", "2", "3"]);
  });

  test("a pattern matches what its regular expression matches", () => {
    const text = (units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
    fc.assert(
      fc.property(text("ab.**"), text("ab.\n*"), (pattern, label) => {
        const expression = new RegExp(`^${pattern.split("*").map(escapeRegExp).join(".*")}$`, "s");
        expect(fitsPattern(pattern, label)).toBe(expression.test(label));
      }),
      { numRuns: 3000 },
    );
  });

  test("entries that are not used, or not to their end, are reported with the labels that there were", async () => {
    const answers = { scna: "typo", twice: { $sequence: ["a", "b"] }, "merge *": { ok: true } };
    const run = await testScript(`await agent("scan"); await agent("twice"); await (await worktree("w")).merge();`, {
      answers,
    });
    expect(run).toMatchObject({ status: "completed", unusedAnswers: ["scna", "twice", "merge *"] });
    expect(run.warnings).toEqual(
      matching(/"scna" was never used.*no answer: "scan"\./, /2 items, and only 1/, /"merge \*" was never/),
    );
  });
});

describe("values", () => {
  test("a list or an object is an answer, and only a key with $ is a directive", async () => {
    const run = await testScript(
      `const ask = (label) => agent("p", { label, schema: {} });
       return [await ask("list"), await ask("object"), await ask("escaped"), await ask("null"), await ask("n"), await ask("n"), await ask("n"), await ask("n")];`,
      {
        answers: {
          list: ["a", "b"],
          object: { error: "x", fail: true, sequence: [1] },
          escaped: { $answer: { $fail: "kept" } },
          null: null,
          n: { $sequence: [[1], { $fail: "down" }, 3] },
        },
      },
    );
    expect(run.result).toEqual([
      ["a", "b"],
      { error: "x", fail: true, sequence: [1] },
      { $fail: "kept" },
      null,
      [1],
      null,
      3,
      3,
    ]);
    expect(run).toMatchObject({ status: "partial", failures: [{ label: "n", error: "down" }], unusedAnswers: [] });
  });

  test("a function is given the call, may be async or fail the call, and what it throws fails the test", async () => {
    const answers = { "*": async ({ prompt }) => ({ a: "A", b: { $fail: "no" } })[prompt] };
    const script = `return parallel(["a", "b", "c"].map((prompt) => agent(prompt)));`;
    expect((await testScript(script, { answers })).result).toEqual(["A", null, "[rehearsed answer to: c]"]);
    const strict = { b: ({ prompt }) => expect(prompt).toBe("other") };
    await expect(testScript(script, { answers: strict })).rejects.toThrow(/to be 'other'/);
  });

  test.each([
    [`agent("x", { schema: { type: "object", required: ["ok"] } })`, { x: {} }, /must have required property 'ok'/],
    [`agent("x", { schema: { type: "array" } })`, { x: "[]" }, /must be array/],
    [`agent("x")`, { x: ["a", "b"] }, /gives text.*\$sequence/],
    [`agent("x")`, { x: null }, /gives text.*\$fail/],
    [`job("x")`, { x: "passed" }, /a job gives/],
    [`job("x")`, { x: { code: 1 } }, /a job gives/],
    [`job("x")`, { x: { ok: true, exitCode: 1 } }, /a job gives/],
    [`prove({ command: "x", expect: "pass" })`, { prove: { exitCode: 256 } }, /a job gives/],
    [`ask("x", { choices: ["yes", "no"] })`, { x: "maybe" }, /the choices are yes, no/],
    [`ask("x")`, { x: true }, /is text/],
    [`listFiles()`, { "listFiles .": [1] }, /a list of paths/],
    [`testCommand()`, { testCommand: 1 }, /text, or null/],
    [`pinCheck("x")`, { "pinCheck x": { exitCode: 1 } }, /only a failure/],
    [`finding({ title: "x", path: "y" })`, { "finding x": "proved" }, /true/],
    [`worktree("x").then((tree) => tree.diff())`, { "diff worktree x": {} }, /a diff is text/],
    [`worktree("x").then((tree) => tree.merge())`, { "merge worktree x": { ok: false } }, /a merge gives/],
  ])(
    "%s does not take %j, and its run is not completed even if the script catches that",
    async (call, answers, problem) => {
      const run = await testScript(`await agent("fine"); await ${call}.catch(() => {});`, { answers });
      expect(run.status).toBe("partial");
      expect(errorsOf(run)).toEqual([
        expect.stringContaining(`The answer for "${Object.keys(answers)[0]}" does not fit`),
      ]);
      expect(errorsOf(run)[0]).toMatch(problem);
    },
  );

  test("an answer that fails a refinement is asked for again under the same label, and gets no placeholder", async () => {
    const script = `import * as z from "zod";\nreturn agent("Pick", { schema: z.number().refine((n) => n % 2 === 0) });`;
    expect(await testScript(script, { answers: { Pick: { $sequence: [1, 2] } } })).toMatchObject({
      status: "completed",
      result: 2,
    });
    expect(errorsOf(await testScript(script, { answers: { Pick: 1 } }))[0]).toMatch(/does not fit its schema/);
  });

  test.each([
    [{ answers: [] }, /must be an object/],
    [{ answers: new Map() }, /must be an object/],
    [{ answers: { a: { $sequnce: [] } } }, /"\$sequnce", which is none of/],
    [{ answers: { a: { $sequence: [] } } }, /at least one/],
    [{ answers: { a: { $sequence: [{ $sequence: [1] }] } } }, /where a single answer belongs/],
    [{ answers: { a: { $fail: true } } }, /reason as text/],
    [{ answers: { a: { $fail: "x", $answer: 1 } } }, /both/],
    [{ answers: { a: { $afterMs: "1s" } } }, /milliseconds/],
    [{ answer: {} }, /no option "answer"/],
    [{ cwd: "/nowhere" }, /a folder that exists/],
    [{ maxAgents: 0 }, /above 0/],
  ])("the options %j are refused", (options, message) => expect(testScript("", options)).rejects.toThrow(message));
});

describe("time", () => {
  test("timers fire in the order of their deadlines, so a poll does not starve a longer timer", async () => {
    const run = await testScript(`let [polls, isDone] = [0, false];
      setTimeout(() => { isDone = true; }, 95_000);
      clearTimeout(setTimeout(() => { polls = -100; }, 1));
      while (!isDone) { await sleep(10_000); polls++; }
      return polls;`);
    expect(run.result).toBe(10);
  });

  test("an answer may take time, and so lose a race or run out of time", async () => {
    const late = { $afterMs: 2000 };
    const run = await testScript(
      `const timeoutMs = 1000;
       return [await Promise.race([agent("quick"), sleep(1)]), await Promise.race([agent("slow"), sleep(1000).then(() => "timer")]),
         await agent("slow", { timeoutMs: 3000 }), await agent("late", { timeoutMs }), (await job("late", { timeoutMs })).exitCode,
         await ask("late", { timeoutMs, choices: ["yes", "no"], default: "no" }), await ask("late", { timeoutMs })];`,
      { answers: { quick: "agent", slow: { ...late, $answer: "in time" }, late } },
    );
    expect(run.result).toEqual(["agent", "timer", "in time", null, null, "no", null]);
    expect(errorsOf(run)).toEqual(matching(/agent timed out after 1 s/, /job timed out/, /Nobody answered/));
  });

  test("a loop that never ends pauses at the limit of agents, or else fails the test", async () => {
    const paused = await testScript(`for (;;) await agent("again");`, { maxAgents: 3 });
    expect([paused.status, paused.result, paused.calls.length]).toEqual(["paused", null, 3]);
    await expect(testScript("for (;;) await sleep(5);")).rejects.toThrow(
      /the limit for a test. Its last call is "sleep 5"/,
    );
  });
});

test("proofs, checks, worktrees, listings and places take answers, and code still judges them", async () => {
  const run = await testScript(
    `const tree = await worktree("w");
     const check = await pinCheck("npm test");
     const step = { command: "t", expect: "fail" };
     const claim = (title, path) => finding({ title, path, quote: "real", proof: step });
     await Promise.all([claim("on disk", "a.txt"), claim("made up", "b.txt"), claim("given", "c.txt"), claim("gone", "a.txt")]);
     return {
       files: [await listFiles("src"), (await listFiles()).map(({ path }) => path)],
       tree: [await tree.diff(), await tree.merge(), await worktree("x", { setup: "npm ci" }).catch(() => "no setup")],
       checks: [await check.run(), await check.run()].map(({ ok, exitCode }) => [ok, exitCode]),
       proofs: [await prove([step, step]), await prove(step, { label: "lost" }), await prove(step, { label: "none" })].map(({ status }) => status),
       tests: (await testCommand()).status,
     };`,
    {
      files: { "a.txt": "\nreal" },
      answers: {
        "listFiles src": ["src/b.js", { path: "src/a.js", bytes: 9 }],
        "diff worktree w": "",
        "merge worktree *": { ok: false, conflicts: ["a"] },
        "set up x": { exitCode: 2 },
        "npm test": { $sequence: [{ ok: false, exitCode: 0 }, { exitCode: 0 }] },
        "finding given": true,
        "finding gone": false,
        "prove (2)": { exitCode: 0 },
        "prove *": { exitCode: 1 },
        lost: { $fail: "lost" },
        testCommand: "make check",
        "try the tests *": { $sequence: [{ ok: true }, { ok: false }] },
      },
    },
  );
  expect(run.result).toEqual({
    files: [
      [
        { path: "src/a.js", bytes: 9 },
        { path: "src/b.js", bytes: 0 },
      ],
      ["a.txt", "script.js"],
    ],
    tree: ["", { ok: false, conflicts: ["a"] }, "no setup"],
    checks: [
      [false, 0],
      [true, 0],
    ],
    proofs: ["refuted", "unproved", "unproved"],
    tests: "unsteady",
  });
  expect(run.findings.map(({ status, line }) => [status, line])).toEqual([
    ["proved", 2],
    ["refuted", null],
    ["proved", null],
    ["refuted", null],
  ]);
  expect(run).toMatchObject({ status: "partial", failures: [{ label: "set up x" }], unusedAnswers: [] });
});

test("a missing role and a schema that is not valid are failures, and a project's own role is found", async () => {
  const run = await testScript(
    `return parallel([agent("a", { agentType: "mine" }), agent("b", { agentType: "wizard" }), agent("c", { schema: { type: "text" } })]);`,
    { answers: ECHO, files: { ".claude/agents/mine.md": "---\nname: mine\ndescription: Mine\n---\nBe mine." } },
  );
  expect(run.result).toEqual(["<a>", "<b>", null]);
  expect(errorsOf(run)).toEqual(matching(/no role "wizard"/, /not a valid JSON Schema/));
});

test("args are checked against meta.args and get its defaults, also in a nested workflow, which takes the same answers", async () => {
  const meta = `export const meta = { args: { type: "object", properties: { n: { type: "integer", default: 2 } } } };\n`;
  const files = { ".claude/workflows/child.js": `${meta} return agent("child " + args.n);` };
  const script = `${meta} return [args, await workflow("child"), await workflow("child", { n: "x" }).catch(() => "threw")];`;
  const run = await testScript(script, { files, answers: { "child 2": "hello" } });
  expect(run).toMatchObject({ status: "partial", result: [{ n: 2 }, "hello", "threw"] });
  expect(labelsOf(run)).toEqual(["workflow child", "child 2", "workflow child"]);
  await expect(testScript(script, { args: { n: "x" } })).rejects.toThrow(/args.n must be a whole number/);
});

test("tests that run at once keep apart", async () => {
  const before = globalThis.WebAssembly;
  const runs = await Promise.all(
    ["a", "b", "c"].map((args) => testScript("return agent(args);", { args, answers: ECHO })),
  );
  expect(runs.map(({ result }) => result)).toEqual(["<a>", "<b>", "<c>"]);
  expect(globalThis.WebAssembly).toBe(before);
});

test("a placeholder follows a reference to a name with a slash in it", async () => {
  const schema = { type: "object", properties: { n: { $ref: "#/$defs/a~1b" } }, $defs: { "a/b": { type: "integer" } } };
  const { result } = await testScript(`return agent("Count", { schema: ${JSON.stringify(schema)} });`);
  expect(result).toEqual({ n: 1 });
});
