import { existsSync, readdirSync, readFileSync, renameSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { holding, httpError } from "../../support/model.js";
import { append, follower, noting, plan, read, repository, shell, write } from "../../support/plans.js";

test("after an edit by hand, each kind of call in the tail is redone, kept as stale or left alone", async () => {
  const project = await repository({ "a.txt": "old\n", "b.txt": "other\n", ".gitignore": "out\n" });
  const { stale } = await project.run(`
    const before = await job(${noting("history", "cat a.txt; exit 1")});
    await agent(${plan(write("made.txt", "x"))});
    return [before.output, ...(await parallel([
      () => agent(${plan(read("a.txt"))}, { label: "reader" }),
      () => agent(${plan(["find_files", { pattern: "*.md" }])}),
      () => agent(${plan(["list_directory", {}], read("made.txt"))}),
      () => agent(${plan(["search_files", { pattern: "other" }], read("b.txt"))}),
      () => agent(${plan(shell("echo agent >> ~/launches; mkdir -p out"), read("a.txt"))}, { label: "shell agent" }),
      async () => (await job(${noting("red", "cat a.txt; exit 1")})).output,
      async () => (await job(${noting("safe", "cat a.txt")}, { rerun: true })).output,
      async () => (await job(${noting("deploy", "cat a.txt")}, { label: "deploy" })).output,
    ]))];`);
  expect(stale).toEqual([]);
  project.write({ "out/ignored.md": "" });
  expect(await project.again()).toMatchObject({ code: 0, paid: [], launched: [] });

  project.write({ "a.txt": "new\n", "untracked.md": "" });
  const edited = await project.again();
  expect(edited).toMatchObject({
    code: 3,
    status: "partial",
    paid: ["find_files 1", "list_directory 1", "list_directory 2", "read_file 1"],
    launched: ["red", "safe"],
    value: [
      "old\n",
      "1\tnew\n",
      "untracked.md",
      expect.stringContaining("untracked.md"),
      expect.anything(),
      expect.stringContaining("old"),
      "new\n",
      "new\n",
      "old\n",
    ],
  });
  expect(edited.stale.toSorted((a, b) => a.label.localeCompare(b.label))).toEqual(
    ["deploy", "shell agent"].map((label) => ({ task: expect.any(String), label, files: ["a.txt"] })),
  );
  expect(edited.stderr).toMatch(
    /so they are done again:.*- reader: a.txt.*kept as stale.*- deploy: a.txt.*2 stale results.*--stale rerun/s,
  );

  project.write({ "a.txt": "old\n" });
  expect(await project.again()).toMatchObject({ code: 0, stale: [], paid: [], launched: ["red", "safe"] });
  project.write({ "a.txt": "new\n" });
  expect(await project.again("--stale", "keep")).toMatchObject({
    code: 0,
    stale: [],
    paid: [],
    launched: ["red", "safe"],
  });
  project.write({ "a.txt": "newest\n" });
  const rerun = await project.again("--stale", "rerun");
  expect(rerun).toMatchObject({
    code: 0,
    paid: ["read_file 1", "run_command 2"],
    launched: ["agent", "deploy", "red", "safe"],
  });
  expect(rerun.value.at(-1)).toBe("newest\n");
});

test("a retried writer costs only what its change bears on, and no edit is made twice", async () => {
  let isBroken = true;
  const project = await repository({ "shared.txt": "old\n", "log.txt": "END\n", "own.txt": "END\n" }, (turn) =>
    isBroken && turn.prompt.includes("mended") ? httpError(400, "no") : follower(turn),
  );
  await project.run(`
    await agent(${plan(write("shared.txt", "mended\n"))});
    await agent(${plan(["search_files", { pattern: "END" }], append("own.txt", "once"), read("own.txt"))});
    await agent(${plan(read("shared.txt"), append("log.txt", "once"))}, { label: "dependent" });
    await agent(${plan(shell("echo agent >> ~/launches"))});
    return (await job(${noting("test", "cat shared.txt")})).output;`);
  isBroken = false;
  const run = await project.again();
  expect(run).toMatchObject({
    code: 0,
    value: "mended\n",
    paid: ["read_file 1", "read_file 2", "write_file 0", "write_file 1"],
    launched: ["agent", "test"],
    agents: { reused: 1 },
    changes: ["log.txt", "own.txt", "shared.txt"],
    stderr: expect.stringContaining('"dependent" runs again, because a call before it has changed shared.txt'),
  });
  expect([project.read("own.txt"), project.read("log.txt")]).toEqual(["once\nEND\n", "once\nEND\n"]);
});

test("a result goes to no call that stands at another state of the files, and --args goes on with other args", async () => {
  const project = await repository({ "a.txt": "good\n" });
  const script = (edit) => `
    const test = async () => (await job(${noting("test", "grep -q good a.txt")})).ok;
    const baseline = args.baseline && (await test());
    ${edit}
    return [baseline, await test()];`;
  const edit = `await agent(${plan(write("a.txt", "broken\n"))});`;
  expect((await project.run(script(edit), "--args", '{"baseline":true}')).value).toEqual([true, false]);
  expect(await project.again("--args", '{"baseline":false}')).toMatchObject({
    code: 0,
    value: [false, false],
    launched: [],
    paid: [],
  });

  // Taking the edit out of the script does not take it out of the files.
  project.write({ "script.js": script("") });
  expect(await project.again("--script", "script.js")).toMatchObject({ code: 3, stale: [{ files: ["a.txt"] }] });
  expect(await project.again("--stale", "rerun")).toMatchObject({ code: 0, value: [false, false], launched: ["test"] });
});

test("calls in flight are checked too, and what is saved during a pause or a wait is not the run's", async () => {
  const hold = holding(({ prompt, step }) => prompt.includes("log.txt") && step === 2, follower);
  const project = await repository({ "a.txt": "old\n", "log.txt": "END\n" }, hold.respond);
  const waiting = "cat a.txt; until [ -e ~/go ]; do sleep 0.1; done";
  await project.run(
    `const seen = await parallel([
       () => agent(${plan(read("a.txt"), append("log.txt", "once"), read("log.txt"))}),
       async () => (await job(${noting("safe", waiting)}, { rerun: true })).output,
     ]);
     await job("true", { label: "last check" });
     await ask("Done?");
     return seen;`,
    "--detach",
  );
  await expect.poll(() => hold.held.length === 1 && existsSync(join(project.home, "launches"))).toBe(true);
  await project.cli("pause", "last");
  hold.open();
  await expect.poll(() => project.workerPid()).toBeUndefined();
  project.write({ "a.txt": "new\n" });
  await project.resume("--detach");
  await expect.poll(() => readFileSync(join(project.home, "launches"), "utf8")).toBe("safe\nsafe\n");
  project.writeHome({ go: "" });
  const [question] = await project.inbox();
  project.write({ "log.txt": `saved meanwhile\n${project.read("log.txt")}` });
  await project.cli("answer", question.id, "yes");
  const report = await project.ended();
  expect(report).toMatchObject({
    status: "partial",
    value: ["1\tnew\n|Edited log.txt.|1\tonce\n2\tEND\n", "new\n"],
    changes: ["log.txt"],
  });
  expect(report.stale).toContainEqual({ task: expect.any(String), label: "last check", files: ["log.txt"] });
});

test("write_file replaces no change that its agent has not seen", async () => {
  const project = await repository({ "a.txt": "END\n" });
  const change = shell("echo other >> a.txt; echo other > b.txt");
  const { value } = await project.run(
    `return agent(${plan(read("a.txt"), read("b.txt"), change, append("a.txt", "mine"), write("a.txt", "lost"), write("b.txt", "lost"), read("a.txt"), write("a.txt", "1"), write("a.txt", "2"), write("c.txt", "new"))});`,
  );
  expect(value.split("|").slice(3)).toEqual([
    "Edited a.txt.",
    expect.stringMatching(/^Error: a.txt has changed since you last read it.*Read it again/),
    expect.stringContaining("b.txt has changed"),
    "1\tmine\n2\tEND\n3\tother\n",
    ...["1 byte to a", "1 byte to a", "3 bytes to c"].map((text) => `Wrote ${text}.txt.`),
  ]);
  expect(project.read("b.txt")).toBe("other\n");
});

test("a run that only reads and edits runs no `git status`", async () => {
  const project = await repository({ "a.txt": "END\n" });
  const trace = join(project.home, "git.log");
  project.env.GIT_TRACE = trace;
  expect(await project.run(`await agent(${plan(read("a.txt"), append("a.txt", "x"))});`)).toMatchObject({
    changes: ["a.txt"],
  });
  expect(readFileSync(trace, "utf8").match(/(?<=built-in: git )\S+/g)).toEqual(["rev-parse"]);
});

test("a stale job is not launched again when a call before it is redone for the same edit", async () => {
  const project = await repository({ "a.txt": "old\n" });
  await project.run(`
    await job(${noting("test", "cat a.txt > report.txt")}, { rerun: true });
    await job(${noting("deploy", "true")}, { label: "deploy" });`);
  project.write({ "a.txt": "new\n" });
  expect(await project.again()).toMatchObject({
    launched: ["test"],
    stale: [{ label: "deploy", files: ["a.txt", "report.txt"] }],
  });
  project.write({ "a.txt": "newest\n" });
  expect(await project.again("--stale", "keep")).toMatchObject({ code: 0, launched: ["test"] });
});

test("what the user does while a paused run's job goes on is the user's, and a stash reaches into history", async () => {
  const project = await repository({ "a.txt": "old\n", "lock.txt": "" });
  project.writeHome({ "thesis.txt": "" });
  const { done } = project.start(`
    await agent(${plan(write("a.txt", "fixed\n"))});
    await job("date > lock.txt", { label: "history" });
    await agent(${plan(write("CHANGES", "fixed\n"))});
    await job("touch ~/began; until [ -e ~/go ]; do sleep 0.1; done", { label: "running" });`);
  await expect.poll(() => existsSync(join(project.home, "began"))).toBe(true);
  await project.cli("pause", "last");
  const { runId } = (await done).json;
  project.git("-c", "user.name=test", "-c", "user.email=test@example.test", "stash");
  project.writeHome({ go: "" });
  const jobs = project.record(runId, "jobs");
  await expect
    .poll(() => readdirSync(jobs).every((job) => readFileSync(join(jobs, job, "exit")).length > 0))
    .toBe(true);
  // A file's time is coarser than a millisecond.
  await sleep(50);
  renameSync(join(project.home, "thesis.txt"), join(project.dir, "thesis.txt"));
  expect(await project.again()).toMatchObject({
    paid: [],
    changes: ["CHANGES", "a.txt", "lock.txt"],
    stale: ["history", "running"].map((label) => ({ label, files: ["a.txt", "lock.txt"] })),
  });
});

test("an edit whose result a crash has lost is not made again, though the file has changed since", async () => {
  const hold = holding(({ step }) => step === 1, follower);
  const project = await repository({ "a.txt": "END\n" }, hold.respond, { ownHost: {} });
  const { runId } = await project.run(`await agent(${plan(append("a.txt", "once"))});`, "--detach");
  await expect.poll(() => hold.held.length).toBe(1);
  await project.crash();
  hold.open();
  const [name] = readdirSync(project.record(runId, "transcripts"));
  const transcript = project.record(runId, "transcripts", name);
  truncateSync(transcript, statSync(transcript).size - 10);
  project.write({ "a.txt": "once\nEND\nmine\n" });
  expect([(await project.again()).code, project.read("a.txt")]).toEqual([0, "once\nEND\nmine\n"]);
});
