import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { OPTIONS, SCRIPT_GLOBALS } from "../../../protocol/setup/script-api.js";
import { CLI, cleanEnvironment, ROOT } from "../../support/machine.js";
import { answer, call } from "../../support/model.js";
import { createProject, scratchFolder } from "../../support/project.js";

const run = promisify(execFile);
let installed;

function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}

/** Unpacks what `npm pack` would hold as pnpm does, beside the declared dependencies alone. It needs no registry. */
beforeAll(async () => {
  const folder = join(scratchFolder(), ".pnpm/stepflow@file+stepflow.tgz");
  const { files, dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  installed = join(folder, "node_modules/stepflow");
  mkdirSync(installed, { recursive: true });
  await run("tar", ["-cf", join(folder, "package.tar"), "package.json", ...files], { cwd: ROOT });
  await run("tar", ["-xf", join(folder, "package.tar")], { cwd: installed });
  for (const name of Object.keys(dependencies))
    link(join(ROOT, "node_modules", name), join(folder, "node_modules", name));
});

/** With a host of its own, since another installation would replace the suite's. */
async function projectWithPackage(options) {
  const project = await createProject({ ...options, ownHost: {} });
  link(installed, join(project.dir, "node_modules/stepflow"));
  const node = (args, env) => run(process.execPath, args, { cwd: project.dir, env: { ...project.env, ...env } });
  return { ...project, node };
}

/** What pnpm's launcher puts into NODE_PATH. */
const launcherPath = () =>
  [join(installed, "node_modules"), dirname(installed), join(installed, "../../../node_modules")].join(":");

/** What `tsc --strict` prints. It checks the declarations too, since `skipLibCheck` is off. */
async function compile(cwd, ...args) {
  const tsc = [join(ROOT, "node_modules/typescript/bin/tsc"), "--noEmit", "--strict"];
  return (await run(process.execPath, [...tsc, ...args], { cwd, env: cleanEnvironment() }).catch((error) => error))
    .stdout;
}

test("the manual's program starts the bundled audit, follows its events and awaits its result", async () => {
  const [, program] = /```js\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/library.md"), "utf8"));
  const { node } = await projectWithPackage({ files: { "src/a.js": "", "program.mjs": program } });
  expect((await node(["program.mjs"])).stdout).toMatch(
    /^Find\nAudit\nProve\nCheck\nRank\ncompleted # Testing plan for src/,
  );
});

test("two installations that start runs at the same time both succeed", async () => {
  const project = await createProject({ ownHost: {}, files: { "script.js": "return 1;" } });
  const clis = [CLI, join(installed, "dist/cli/main.js")];
  const runs = [...clis, ...clis, ...clis].map((cli) => project.spawn(["run", "script.js", "--json"], { cli }).done);
  for (const { json, stderr } of await Promise.all(runs)) expect(json?.value, stderr).toBe(1);
});

test.each(readdirSync(join(ROOT, "examples")).filter((name) => /\.[jt]s$/.test(name)))(
  "the example %s is rehearsed to its end",
  async (name) => {
    const { node } = await projectWithPackage();
    const args = [
      join(installed, "dist/cli/main.js"),
      "run",
      join(installed, "examples", name),
      "--rehearse",
      "--json",
    ];
    const { status, value } = JSON.parse((await node(args)).stdout);
    expect([status, value]).toEqual(["completed", expect.anything()]);
  },
);

test("the commands that only read load no part of Temporal, and start no engine", async () => {
  const project = await projectWithPackage({
    files: { "spy.cjs": `process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")));` },
  });
  await project.run("return 1;");
  const STEPFLOW_HOME = scratchFolder();
  const cli = (...args) =>
    project.node(["-r", "./spy.cjs", join(installed, "dist/cli/main.js"), ...args], { STEPFLOW_HOME });
  for (const args of [["--help"], ["runs"], ["usage"], ["show", "last"], ["agents"], ["workflows"], ["check"]]) {
    const { stderr } = await cli(...args);
    expect(stderr).not.toContain("@temporalio");
  }
  expect((await project.node(["-r", "./spy.cjs", CLI, "doctor"]).catch((failed) => failed)).stderr).toContain(
    "@temporalio",
  );
  expect(readdirSync(STEPFLOW_HOME)).toEqual([]);
});

test("the declarations have every global and option, and infer an answer from its schema", async () => {
  const keys = (names) => `{ ${names.map((name) => `${name}: 1`).join(", ")} }`;
  const types = { finding: "Claim", proof: "ProofStep", run: "TaskOptions" };
  const everyOption = Object.entries(OPTIONS).map(([name, options]) => {
    const type = `Stepflow.${types[name] ?? `${name[0].toUpperCase()}${name.slice(1)}Options`}`;
    return `(${keys(options)}) satisfies Record<keyof ${type}, 1>;`;
  });
  const script = `/// <reference types="stepflow/globals" />
    export const meta = {};
    [${SCRIPT_GLOBALS.join(", ")}];
    ${everyOption.join("\n")}
    const sizes = await pipeline(
      ["a"],
      (name) => agent(name, { schema: { properties: { files: { items: { type: "string" } }, note: { enum: ["x"] } }, required: ["files"] } }),
      (found, name, index) => found.files[0].length + name.length + index + (found.note === "x" ? 1 : 0),
    );
    const [text, built] = await parallel([() => agent("a"), job("true")]);
    [sizes[0], text, built?.ok] satisfies [number | null, string | null, boolean | undefined];
    await agent("a", { agentTyp: "explore" });`;
  const { dir } = await projectWithPackage({ files: { "script.mts": script } });
  const stdout = await compile(dir, "--module", "nodenext", "script.mts");
  expect(stdout.match(/^script.mts\(\d+/gm)).toEqual([`script.mts(${script.split("\n").length}`]);
  expect(stdout).toContain("agentTyp");
});

const THREE_FILES = {
  "package.json": '{ "type": "module" }',
  "src/a.js": "// TODO: one\n",
  "flows/todos.ts": `/// <reference types="stepflow/globals" />
    import { findTodos } from "./find.js";
    export const meta = { args: { type: "object", properties: { word: { type: "string", default: "TODO" } } } } as const;
    export default async function ({ word }: Stepflow.Args<typeof meta>) {
      const { output } = await job("printenv NODE_PATH", { label: "path" });
      return { path: output.trim(), lines: (await findTodos(word)) satisfies string[] };
    }`,
  "flows/find.ts": `import { z } from "zod";
    import prompt from "./prompt.md";
    export async function findTodos(word: string) {
      const schema = z.object({ lines: z.array(z.string()) });
      return (await agent(prompt + word, { label: "find", agentType: "explore", schema }))?.lines ?? [];
    }`,
  "flows/prompt.md": "List the lines that have ",
  "todos.test.js": `import assert from "node:assert/strict";
    import { test } from "node:test";
    import { testWorkflow } from "stepflow/testing";
    test("asks for the word", async () => {
      const { result, calls } = await testWorkflow("flows/todos.ts", { answers: { find: { lines: ["x"] } } });
      assert.deepEqual([result.lines, calls[1].prompt], [["x"], "List the lines that have TODO"]);
    });`,
};

test("a project's workflow of three files passes tsc --strict, its own test and a real run", async () => {
  const { dir, node } = await projectWithPackage({
    files: THREE_FILES,
    respond: ({ step, results }) =>
      step === 0 ? call("search_files", { pattern: "TODO: ", path: "src" }) : answer({ lines: results }),
  });
  expect((await node(["--test", "--test-reporter=tap", "todos.test.js"])).stdout).toMatch(/# pass 1\n# fail 0/);

  const { stdout } = await node([join(installed, "dist/cli/main.js"), "run", "flows/todos.ts", "--json"], {
    NODE_PATH: `${launcherPath()}:/opt/mine`,
  });
  expect(JSON.parse(stdout)).toMatchObject({
    status: "completed",
    value: { path: "/opt/mine", lines: ["src/a.js:1:// TODO: one\n"] },
  });

  // Only the compiler needs the project to have zod.
  link(join(ROOT, "node_modules/zod"), join(dir, "node_modules/zod"));
  expect(await compile(dir, "--module", "nodenext", "flows/todos.ts")).toBe("");
});

test("a global stepflow names a command that links it into a project that lacks it", async () => {
  const cwd = scratchFolder({ "package.json": "{}" });
  const env = cleanEnvironment({ HOME: scratchFolder(), npm_config_offline: "true" });
  const { stderr } = await run(process.execPath, [join(installed, "dist/cli/main.js"), "new", "bugs"], {
    cwd,
    env: { ...env, NODE_PATH: launcherPath() },
  });
  await run("bash", ["-c", /npm install .*/.exec(stderr)[0]], { cwd, env });
  expect(realpathSync(join(cwd, "node_modules/stepflow"))).toBe(realpathSync(installed));
});

test("the library's declarations are exact under each module resolution, and load no other package's", async () => {
  const program = `import { listRuns, openRun, type Run, startSession, type Task, UsageError } from "stepflow";
    const run: Run = openRun((await listRuns({ status: ["waiting"] }))[0].runId);
    for await (const event of run.events()) if (event.type === "inbox") await run.approve(event.item.id);
    const [task]: Task[] = await run.tasks();
    for (const entry of await run.transcript(task.id)) if (entry.kind === "tool") entry.output satisfies string;
    const session = await startSession({ permissions: "read-only" });
    (await session.send("Hello", { ultraloop: true })).value satisfies string | null;
    new UsageError("").name satisfies "UsageError";
    // @ts-expect-error
    run.folder;
    // @ts-expect-error
    (await session.send("task", "message")).value;
    // @ts-expect-error
    await startSession({ rehearse: true });`;
  const dir = scratchFolder({ "program.mts": program });
  link(installed, join(dir, "node_modules/stepflow"));
  for (const module of ["nodenext", "preserve"]) {
    const lines = (await compile(dir, "--module", module, "--lib", "es2018", "--listFiles", "program.mts")).split("\n");
    const expected = /\/lib\.[\w.]+\.d\.ts$|\/stepflow\/dist\/(protocol\/|client\/(library\/|index))|program\.mts$/;
    expect(lines.filter((line) => line && !expected.test(line))).toEqual([]);
    expect(lines.join()).toContain("client/library/types.d.ts");
  }
});

test("the manual's test of a workflow passes under node --test and tsc --strict, with no engine and no Temporal", async () => {
  const blocks = readFileSync(join(ROOT, "docs/testing.md"), "utf8").matchAll(/```js\n(\/\/ (\S+)\n.*?)```/gs);
  const typed = `import { type TestRun, testWorkflow } from "stepflow/testing";
    const run: TestRun<string> = await testWorkflow<string>(new URL("file:///a.js"), {
      answers: { a: ({ prompt }) => prompt?.length, b: { $sequence: [{ ok: true }, (call) => call.label, { $fail: "no" }] } },
    });
    [run.result, run.calls[0].label, run.findings[0].path] satisfies string[];
    run.status === "complete";`;
  const dir = scratchFolder({
    ...Object.fromEntries([...blocks].map(([, code, name]) => [name, code])),
    "typed.mts": typed,
  });
  link(installed, join(dir, "node_modules/stepflow"));
  const HOME = scratchFolder();
  const node = (...args) =>
    run(process.execPath, args, { cwd: dir, env: cleanEnvironment({ HOME }) }).catch((error) => error);

  expect((await node("--test", "--test-reporter=tap")).stdout).toMatch(/# pass 2\n# fail 0/);
  const spy = `process.on("exit", () => console.error(Object.keys(require.cache).join())); import("./ship.test.mjs");`;
  const { stderr: loaded } = await node("--eval", spy);
  expect([loaded.includes("@temporalio"), loaded.includes("Error")]).toEqual([false, false]);
  expect(readdirSync(HOME)).toEqual([]);
  const stdout = await compile(dir, "--module", "nodenext", "typed.mts");
  expect(stdout.match(/^\S+\(\d+/gm)).toEqual([`typed.mts(${typed.split("\n").length}`]);
});
