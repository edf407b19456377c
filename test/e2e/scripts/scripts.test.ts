import { describe, expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { echo, failingOn, gate } from "../../support/model.js";
import { createProject } from "../../support/project.js";

describe("primitives", () => {
  test("nested fan-outs finish with one slot, one agent at a time", async () => {
    let [working, most] = [0, 0];
    const project = await createProject({
      async respond(turn) {
        most = Math.max(most, ++working);
        await new Promise((resolve) => setTimeout(resolve, 50));
        working--;
        return echo(turn);
      },
    });
    const run = await project.run(
      `return pipeline(["x", "y"], (row) => parallel([1, 2].map((n) => () => agent(row + n))));`,
      "--concurrency",
      "1",
    );
    expect(run.value).toEqual([
      ["<x1>", "<x2>"],
      ["<y1>", "<y2>"],
    ]);
    expect(most).toBe(1);
  });

  test("a script may shadow the primitives, mention banned calls, and use dates, URL and structuredClone", async () => {
    const project = await createProject();
    const run = await project.run(`
      export const meta = { name: "own names" };
      const log = await agent("Is Math.random() or Date.now() used in 源/?", { colour: "red" });
      let budget = 5, args = "mine";
      function phase() { return meta.name; }
      return [log, budget, args, phase(), new Date("2020-02-29T23:00:00").toISOString(),
        new URL("../b?q=1", "https://example.test/a/c").href, structuredClone(new Map([[1, 2]])).get(1)];`);
    expect(run.value).toEqual([
      "<Is Math.random() or Date.now() used in 源/?>",
      5,
      "mine",
      "own names",
      "2020-02-29T23:00:00.000Z",
      "https://example.test/b?q=1",
      2,
    ]);
    expect(run.stderr).toMatch(/Warning: script.js:3:\d+: agent\(\) has no option "colour"/);
    expect(run.code).toBe(0);
  });

  test("identical prompts are separate calls, and the budget counts their tokens", async () => {
    const project = await createProject();
    const run = await project.run(
      `for (let i = 0; i < 3; i++) await agent("again"); return [budget.total, budget.spent()];`,
    );
    expect(project.model.prompts()).toEqual(["again", "again", "again"]);
    expect(run.value).toEqual([null, 330]);
    expect(run.usage).toEqual({ inputTokens: 300, outputTokens: 30, costUsd: null });
  });

  test("args come from a file as people save it", async () => {
    const project = await createProject({ files: { "args.json": '\uFEFF[\r\n"é"]\r\n' } });
    expect((await project.run("return args;", "--args-file", "args.json")).value).toEqual(["é"]);
  });

  test("broken JSON is refused in a .json file and warned of elsewhere, and sets and maps are returned whole", async () => {
    const project = await createProject({ files: { "args.json": '{"n": 1,}' } });
    const script = "return [args, new Set([1]), new Map([['a', 2]])];";
    expect(await project.run(script, "--args-file", "args.json")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("args.json is not valid JSON"),
    });
    expect(await project.run(script, "--args", "{n: 1}")).toMatchObject({
      value: ["{n: 1}", [1], { a: 2 }],
      stderr: expect.stringContaining("not valid JSON"),
    });
  });

  test("phases and logs are progress on stderr, and the result alone is on stdout", async () => {
    const project = await createProject({
      files: {
        "typed.ts": `interface Note { n: number }\nphase("Look");\nconsole.log("seen", { n: 1 } as Note);\nreturn await agent("hi", { label: "greet" });`,
      },
    });
    const { stdout, stderr } = await project.cli("run", "typed.ts");
    expect(stdout).toBe("<hi>\n");
    expect(stderr).toMatch(
      /on step\/stand-in\n== Look\n {2}\| seen \{"n":1\}\n {2}started +greet\n {2}completed +greet \(1\/1/,
    );
  });

  test("a run waits for a call that the script forgot to await, and names its line", async () => {
    const project = await createProject();
    const run = await project.run(`const kept = 1;\nagent("left behind");\nreturn kept;`);
    expect(run).toMatchObject({ code: 0, value: 1, agents: { completed: 1 } });
    expect(run.stderr).toMatch(/Warning: script.js:2:1: .*await/);
  });
});

describe("dialects", () => {
  const SCRIPT = `return [
    await agent("bad").catch((error) => "threw " + error.message),
    await pipeline([null, 1], (item) => item, (previous) => "got " + previous),
    await agent("fine")];`;

  test("claude: a failed agent is null, and a null ends its item", async () => {
    const project = await createProject({ respond: failingOn("bad") });
    const run = await project.run(SCRIPT);
    expect(run.value).toEqual([null, [null, "got 1"], "<fine>"]);
    expect(run.failures).toEqual([
      { task: expect.any(String), label: "bad", error: expect.stringContaining("no can do") },
    ]);
  });

  test("stepcode: it throws, and null is passed on", async () => {
    const project = await createProject({ respond: failingOn("bad") });
    const run = await project.run(SCRIPT, "--dialect", "stepcode");
    expect(run.value).toEqual([expect.stringMatching(/^threw .*no can do/), ["got null", "got 1"], "<fine>"]);
    expect([run.code, run.failures.length]).toEqual([3, 1]);
  });
});

describe("statuses", () => {
  test("an unknown role throws, lists the roles, and is recorded even if it is swallowed", async () => {
    const project = await createProject();
    const run = await project.run(
      `await agent("ok"); try { await agent("x", { agentType: "wizard" }); } catch (error) { return error.message; }`,
    );
    expect(run.value).toBe(
      `There is no role "wizard". The roles are explore, general, planner, review. (agent type 'wizard' not found)`,
    );
    expect(run.status).toBe("partial");
  });

  test("a script that throws ends the agents that it started", async () => {
    const project = await createProject({
      respond: (turn) => (turn.prompt === "endless" ? gate().opened : echo(turn)),
    });
    const run = await project.run(`agent("endless");\nawait agent("quick");\nnull.length;`);
    expect(run).toMatchObject({ code: 1, agents: { total: 2, completed: 1 } });
    expect(run.failures[0].error).toMatch(/^script.js:3:\d+: TypeError/);
  });
});

describe("workflow()", () => {
  test("runs saved scripts by meta.name or path, one level deep, in the same run", async () => {
    const project = await createProject({
      files: {
        ".claude/workflows/file-name.js": `export const meta = { name: "greeter" }; return agent("hello " + args.who);`,
        "lib/deep.js": `return workflow("greeter", { who: "nobody" });`,
      },
      home: { ".claude/workflows/greeter.js": `return "the user's own, which loses";` },
    });
    const run = await project.run(`return [
      await workflow("greeter", { who: "you" }),
      await workflow({ scriptPath: "lib/deep.js" }).catch((error) => error.message),
      await workflow("missing").catch((error) => error.message)];`);
    expect(run.value).toEqual([
      "<hello you>",
      expect.stringContaining("one level deep"),
      expect.stringMatching(/no .*"missing". Saved: file-name, greeter, audit/),
    ]);
    expect(run).toMatchObject({ status: "partial", agents: { total: 1 } });
  });
});

test("listFiles gives what git does not ignore, stays in the workspace, and is listed again on resume", async () => {
  const project = await createProject({ files: { ".gitignore": "*.log\n", "src/b.js": "bb", "src/a.log": "" } });
  const script = `const refusals = await Promise.all(["nowhere", "/usr"].map((path) => listFiles(path).catch(String)));
    return { refusals, files: await listFiles("src") };`;
  const { value } = await project.run(script, "--permissions", "read-only");
  expect(value.refusals).toEqual(matching(/Cannot list nowhere/, /Cannot list \/usr.*outside the workspace/));
  expect(value.files).toEqual([{ path: "src/b.js", bytes: 2 }]);
  project.write({ "src/a.js": "a" });
  expect((await project.resume()).value.files.map(({ path }) => path)).toEqual(["src/a.js", "src/b.js"]);
});

test("listFiles reads a deny rule's path from the run's directory", async () => {
  const project = await createProject({
    config: '[permissions]\ndeny = ["Read(./data/private/**)"]',
    files: { "app/data/private/a.txt": "", "app/list.js": 'return await listFiles("data/private").catch(String);' },
  });
  const { json } = await project.spawn(["run", "list.js", "--json"], { cwd: `${project.dir}/app` }).done;
  expect(json.value).toMatch(/Cannot list data\/private.*denies it/);
});
