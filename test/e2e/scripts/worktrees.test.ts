import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, calls, holding, httpError } from "../../support/model.js";
import { createProject, isAlive, kill } from "../../support/project.js";

/** The prompt is a file's path and the text to write into it. */
const writer = ({ prompt, step }) => {
  const [path, content] = prompt.split(" ");
  return step === 0 && content ? call("write_file", { path, content }) : "done";
};
const branchesOf = (project) =>
  project.git("branch", "--list", "stepflow/*", "--format=%(refname:lstrip=4)").split("\n").filter(Boolean);

async function repository(options) {
  const project = await createProject({
    files: { "a.txt": "old\n", ".gitignore": "script.js\nbuilt\n" },
    respond: writer,
    ...options,
  });
  project.commit();
  return project;
}

test("an isolated agent's changes go to its own branch, and one that changes nothing leaves none", async () => {
  const project = await repository({
    respond: (turn) =>
      turn.prompt !== "look"
        ? writer(turn)
        : turn.step === 0
          ? calls(["find_files", { pattern: "*.txt" }], ["read_file", { path: "a.txt" }])
          : turn.results.join(),
  });
  project.write({ "a.txt": "uncommitted\n" });
  const run = await project.run(
    `return Promise.all(["a.txt new", "look", "built precious"].map((prompt) => agent(prompt, { isolation: "worktree" })));`,
  );
  expect(run).toMatchObject({ code: 0, value: ["done", "a.txt,1\told\n", "done"], branches: [{ state: "unmerged" }] });
  const [{ name }] = run.branches;
  expect([project.git("show", `${name}:a.txt`), project.read("a.txt"), branchesOf(project).length]).toEqual([
    "new",
    "uncommitted\n",
    2,
  ]);
  expect(run.stderr.match(/uncommitted changes/g)).toHaveLength(1);
  expect(run.stderr).toContain(`${name} (not merged)`);
  expect(readFileSync(join(/git ignores.*They are in (.*)/.exec(run.stderr)[1], "built"), "utf8")).toBe("precious");
  expect(project.git("status", "--short")).toBe(" M a.txt");
});

test("calls share a worktree, merges go to the integration branch, and a conflict is a result that resume tries again", async () => {
  const project = await repository();
  const run = await project.run(`
    const [one, two] = await Promise.all(["one", "Two / 2"].map((name) => worktree(name, { setup: "echo ready > built" })));
    await agent("a.txt first", { worktree: one });
    await job("cat built > a.txt", { worktree: two });
    return { path: two.path, diff: await one.diff(), merges: await Promise.all([one.merge(), two.merge()]) };`);
  const integration = `stepflow/${run.runId}/integration`;
  expect(run.value.diff).toMatch(/^diff --git a\/a.txt b\/a.txt\n.*-old\n\+first/s);
  expect(run.value.merges).toEqual([
    { ok: true, branch: integration },
    { ok: false, conflicts: ["a.txt"] },
  ]);
  expect(run.branches.map(({ state }) => state)).toEqual(["integration", "merged", "unmerged"]);
  expect([project.git("show", `${integration}:a.txt`), project.read("a.txt")]).toEqual(["first", "old\n"]);

  project.git(
    "-C",
    run.value.path,
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.test",
    "merge",
    "--quiet",
    "--strategy=ours",
    integration,
  );
  expect((await project.resume()).value.merges[1].ok).toBe(true);
  expect(project.git("show", `${integration}:a.txt`)).toBe("ready");
});

test("stop commits unfinished work, and clean removes only what another branch holds", async () => {
  const hold = holding(({ prompt, step }) => prompt.startsWith("c.txt") && step === 1, writer);
  const project = await repository({ respond: hold.respond });
  const { runId } = await project.run(
    `const tree = await worktree("merged"); await agent("b.txt b", { worktree: tree }); await tree.merge(); await worktree("empty"); await agent("c.txt c", { worktree: "open" });`,
    "--detach",
  );
  await expect.poll(() => hold.held.length).toBe(1);
  expect(await project.cli("clean", "last")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("has not ended"),
  });
  await project.cli("stop", "last");
  expect(project.git("show", `stepflow/${runId}/open:c.txt`)).toBe("c");

  expect(await project.cli("clean")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Kept stepflow/${runId}/open`),
  });
  expect(branchesOf(project)).toEqual(["empty", "integration", "open"]);
  project.git("merge", "--quiet", "--ff-only", `stepflow/${runId}/integration`);
  await project.cli("clean");
  expect(branchesOf(project)).toEqual(["empty", "open"]);
  project.write({ "script.js": `return (await job("cat b.txt", { worktree: "merged" })).output;` });
  expect((await project.resume("--script", "script.js")).value).toBe("b");

  expect((await project.cli("clean", "last", "--force")).code).toBe(0);
  expect([
    branchesOf(project),
    project.git("worktree", "list").split("\n").length,
    existsSync(project.record(runId)),
  ]).toEqual([[], 1, true]);
  expect(await project.resume()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("has discarded its worktrees"),
  });
});

test("a setup that fails, and a folder with no commit, give errors that say so", async () => {
  const project = await createProject();
  const script = `return parallel([() => worktree("a", { setup: "test -e $HOME/go" }).then(() => "ready"), () => agent("b", { isolation: "worktree" })]);`;
  const bare = await project.run(script);
  expect(bare.failures.map(({ error }) => error)).toEqual(
    Array(2).fill(expect.stringContaining("needs a git repository with a commit")),
  );
  project.commit();
  expect(await project.run(script)).toMatchObject({
    value: [null, "<b>"],
    failures: [{ label: "set up a", error: expect.stringContaining("exited with 1") }],
  });
  project.writeHome({ go: "" });
  expect(await project.resume()).toMatchObject({ code: 0, value: ["ready", "<b>"] });
});

test("a job that names the integration branch, or works in a worktree by its path, runs again once that has changed", async () => {
  const project = await repository({
    respond: (turn) => (turn.prompt.startsWith("late") ? httpError(400, "no") : writer(turn)),
  });
  const script = `
    const [early, late] = await Promise.all([worktree("early"), worktree("late")]);
    await agent("early.txt x", { worktree: early });
    const { branch } = await early.merge();
    if (await agent("late.txt x", { worktree: late })) await late.merge();
    const jobs = [job("git ls-tree --name-only " + branch), job("ls", { cwd: late.path }), job("ls; echo >> $HOME/launches", { worktree: early })];
    return (await Promise.all(jobs)).map(({ output }) => output.includes("late.txt"));`;
  expect((await project.run(script)).value).toEqual([false, false, false]);
  project.model.respond = writer;
  expect(await project.resume()).toMatchObject({
    code: 0,
    value: [true, true, false],
    stderr: expect.stringContaining("runs again, because a call before it has changed"),
  });
  expect(readFileSync(join(project.home, "launches"), "utf8")).toBe("\n");
});

test("a merge survives the death of its git, stop ends that git, and the user cannot be left behind on the branch", async () => {
  const project = await repository({ ownHost: {} });
  project.write({ ".git/info/attributes": "slow.txt filter=slow\n" });
  project.git("config", "filter.slow.clean", '[ -e "$HOME/go" ] || { echo $PPID $$ >> "$HOME/pids"; sleep 600; }; cat');
  const pids = () =>
    existsSync(join(project.home, "pids"))
      ? readFileSync(join(project.home, "pids"), "utf8").trim().split(/\s/).map(Number)
      : [];
  const { runId } = await project.run(
    `const tree = await worktree("t"); await agent("slow.txt x", { worktree: tree }); const merged = await tree.merge(); await ask("Seen?"); return merged.ok;`,
    "--detach",
  );
  await expect.poll(pids).toHaveLength(2);
  await project.crash();
  kill(pids()[0]);
  await project.resume("--detach");
  await expect.poll(pids).toHaveLength(4);
  project.writeHome({ go: "" });
  await project.cli("stop", "last");
  expect(pids().filter(isAlive)).toEqual([]);

  await project.resume("--detach");
  const [{ id }] = await project.inbox();
  const checkOut = () => project.git("checkout", "--quiet", `stepflow/${runId}/integration`);
  expect(checkOut).toThrow(/already (checked out|used)/);
  await project.cli("answer", id, "yes");
  expect(await project.ended()).toMatchObject({ status: "completed", value: true });
  checkOut();
  expect(project.read("slow.txt")).toBe("x");
});
