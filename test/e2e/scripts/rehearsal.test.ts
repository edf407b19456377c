import { rmSync } from "node:fs";
import { join } from "node:path";
import { testWorkflow } from "stepflow/testing";
import { expect, test } from "vitest";
import { createProject } from "../../support/project.js";
import { errorsOf } from "../../support/script.js";

test("a rehearsal gives placeholders, calls no model, launches no command, and waits for no person or timer", async () => {
  const project = await createProject();
  const run = await project.run(
    `const tree = await worktree("a", { setup: "touch made" });
     await sleep(3_600_000);
     const { status } = await iterate({ spec: "x", check: "touch made", evidencePath: "made" });
     const schema = { type: "object", properties: { files: { type: "array", items: { type: "string" } }, level: { enum: ["low"] } } };
     return [(await job("touch made")).ok, await ask("Go?", { choices: ["yes", "no"] }), (await tree.merge()).ok, status,
       await Promise.race([sleep(1), agent("a", { isolation: "worktree" })]), await agent("list", { schema })];`,
    "--rehearse",
  );
  const listed = { files: ["[files 1]", "[files 2]"], level: "low" };
  expect(run).toMatchObject({ code: 0, value: [true, "yes", true, "completed", "[rehearsed answer to: a]", listed] });
  expect(run.stderr).toContain("This is a rehearsal");
  expect([project.has("made"), project.has(".stepcode/workflows/worktrees")]).toEqual([false, false]);
  expect((await project.resume()).rehearsal).toBe(true);
  expect(project.model.requests).toEqual([]);
});

test("--answers steers a rehearsal as it does a test, is reported on, and holds when the rehearsal is resumed", async () => {
  const answers = {
    "review:*": { $sequence: ["first", { $fail: "overloaded" }, "third"] },
    verdict: { ok: "no" },
    tests: { exitCode: 1, output: "boom" },
    "Ship it?": "no",
    slow: { $afterMs: 60_000, $answer: "late" },
    "merge worktree w": { ok: false, conflicts: ["a"] },
    "listFiles .": ["given.js"],
    "finding bug": true,
    "prove bug": { exitCode: 1 },
    scna: "never",
  };
  const saved = `\uFEFF${JSON.stringify(answers, null, 2).replaceAll("\n", "\r\n")}`;
  const project = await createProject({ files: { "answers.json": saved } });
  const run = await project.run(
    `const reviews = [];
     for (const n of [1, 2, 3]) reviews.push(await agent("Review", { label: "review:" + n }));
     const schema = { type: "object", properties: { ok: { type: "boolean" } } };
     return [reviews, await agent("Judge", { label: "verdict", schema }).catch(() => "threw"), (await job("touch made", { label: "tests" })).output,
       await ask("Ship it?"), await Promise.race([agent("slow"), sleep(1000).then(() => "timer")]), await (await worktree("w")).merge(),
       (await listFiles())[0].path, (await finding({ title: "bug", path: "given.js", proof: { command: "t", expect: "fail" } })).status];`,
    "--rehearse",
    "--answers",
    "answers.json",
  );
  const value = [
    ["first", null, "third"],
    "threw",
    "boom",
    "no",
    "timer",
    answers["merge worktree w"],
    "given.js",
    "proved",
  ];
  const expected = { code: 3, status: "partial", value, unusedAnswers: ["scna"] };
  expect(run).toMatchObject(expected);
  expect(run.stderr).toMatch(
    /The answer for "scna" was never used.*The answer for "verdict" does not fit: \/ok must be boolean/s,
  );

  const tested = await testWorkflow("script.js", { cwd: project.dir, answers });
  expect(tested).toMatchObject({ status: run.status, result: value, warnings: run.warnings, findings: run.findings });
  expect(errorsOf(tested)).toEqual(errorsOf(run));

  rmSync(join(project.dir, "answers.json"));
  expect(await project.resume("--rerun", "review:3")).toMatchObject({ ...expected, agents: { reused: 2 } });
  expect([project.has("made"), project.model.requests]).toEqual([false, []]);
});

test("answers that cannot be used are refused before anything starts", async () => {
  const files = { "good.json": "{}", "torn.json": '{"a": ', "list.json": "[]", "twice.json": '{"a": "1", "a": "2"}' };
  const project = await createProject({ files });
  for (const [flags, message] of [
    [["good.json"], /--answers is for a rehearsal. Add --rehearse/],
    [["torn.json", "--rehearse"], /torn.json is not valid JSON/],
    [["list.json", "--rehearse"], /list.json: The answers must be an object/],
    [["twice.json", "--rehearse"], /"a" is given twice.*\$sequence/],
  ])
    expect(await project.run("", "--answers", ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  expect(project.runIds()).toEqual([]);
});
