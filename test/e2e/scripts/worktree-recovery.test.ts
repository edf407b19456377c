import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../../support/machine.js";
import { call, holding } from "../../support/model.js";
import { createProject } from "../../support/project.js";

/** The prompt is a file's path. An agent that is told of a loss writes it again. */
const writer = ({ prompt, step, last }) =>
  step === 0 || last.includes("were lost") ? call("write_file", { path: prompt, content: "new\n" }) : "done";

async function repository(respond, options) {
  const project = await createProject({
    files: { "a.txt": "old\n", ".gitignore": "script.js\nbuilt\n" },
    respond,
    ...options,
  });
  project.commit();
  const sh = (command, cwd = project.dir) =>
    execFileSync("bash", ["-ec", command], { cwd, env: project.env, encoding: "utf8" }).trimEnd();
  const resumeIn = (cwd, ...flags) => project.spawn(["resume", "last", "--json", ...flags], { cwd }).done;
  const pathOf = (key) =>
    new RegExp(`^worktree (.*/${key})$`, "m").exec(project.git("worktree", "list", "--porcelain"))[1];
  return { project, sh, resumeIn, pathOf };
}

test("a run goes on in a fresh clone from its folder alone, with its setup, its bases and its branches", async () => {
  const { project, sh, resumeIn, pathOf } = await repository(writer);
  const paused = await project.run(
    `const first = await worktree("first");
    await agent(first.path + "/b.txt");
    const { branch } = await first.merge();
    const second = await worktree("second", { base: "integration", setup: "echo ready > built; echo setup > made" });
    await agent("c.txt", { worktree: second });
    await agent("d.txt");
    const named = await job("git show " + branch + ":b.txt");
    const inside = await job("cat b.txt c.txt built; git status --short", { worktree: second });
    await second.merge();
    return [named.output, inside.output];`,
    "--max-agents",
    "2",
  );
  expect([paused.status, pathOf("first").startsWith(project.engineHome)]).toEqual(["paused", true]);
  const cloneOf = (from, name) => {
    sh(`git clone -q --single-branch --no-local . ../${name}; cp -a .stepcode ../${name}`, from);
    return join(dirname(project.dir), name);
  };
  const clone = cloneOf(project.dir, "clone");
  const resumed = await resumeIn(clone, "--max-agents", "9");
  expect(resumed).toMatchObject({ code: 0, json: { value: ["new\n", "new\nnew\nready\n?? c.txt\n?? made\n"] } });

  const another = cloneOf(clone, "another");
  const { branches } = (await resumeIn(another)).json;
  expect(branches.map(({ state }) => state)).toEqual(["merged", "integration", "merged"]);
  expect(sh(`git diff --name-only HEAD ${branches[1].name}`, another)).toBe("b.txt\nc.txt");
  expect(project.model.turns).toHaveLength(6);
});

test("a pause saves an unfinished agent's edits, so they come back with a removed worktree", async () => {
  const hold = holding(
    ({ step }) => step === 1,
    (turn) => (turn.step === 1 ? call("list_directory", {}) : writer(turn)),
  );
  const { project, pathOf } = await repository(hold.respond);
  await project.run(
    `const tree = await worktree("t"); return (await agent("b.txt", { worktree: tree })) && tree.merge();`,
    "--detach",
  );
  await expect.poll(() => hold.held.length).toBe(1);
  const pausing = project.cli("pause", "last");
  await expect.poll(() => project.events().some(({ type }) => type === "run.paused")).toBe(true);
  hold.open();
  await pausing;
  await expect.poll(() => project.model.turns.length).toBe(2);
  project.git("worktree", "remove", "--force", pathOf("t"));
  expect(project.git("show", `${(await project.resume()).value.branch}:b.txt`)).toBe("new");
  expect(project.model.turns).toHaveLength(3);
});

test("an agent whose unsaved edit goes with its worktree never passes for finished", async () => {
  const hold = holding(({ step }) => step === 1, writer);
  const { project, pathOf } = await repository(hold.respond, { ownHost: {} });
  const { runId } = await project.run(
    `const tree = await worktree("t"); return (await agent("b.txt", { worktree: tree })) && tree.merge();`,
    "--detach",
  );
  await expect.poll(() => hold.held.length).toBe(1);
  await project.crash();
  rmSync(pathOf("t"), { recursive: true });
  // The records are put back to before the edit, in case that was saved.
  const record = project.record(runId, "worktrees/t/worktree.json");
  const { base } = JSON.parse(readFileSync(record, "utf8"));
  writeFileSync(record, JSON.stringify({ base, bundles: 0, savedAt: 0 }));
  hold.open();
  expect(await project.resume()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("latest changes were lost"),
  });
  expect(project.git("show", `${(await project.resume()).value.branch}:b.txt`)).toBe("new");
});

test("a format 1 run goes on in its old worktrees, and a copy of it leaves the original alone", async () => {
  const { project, sh, resumeIn, pathOf } = await repository(writer);
  const { runId } = await project.run(
    `const tree = await worktree("t"); await agent("b.txt", { worktree: tree }); await agent("c.txt", { worktree: tree }); return tree.merge();`,
    "--max-agents",
    "1",
  );
  const old = `.stepcode/workflows/worktrees/${runId}`;
  writeFiles(project.dir, { ".stepcode/workflows/worktrees/.gitignore": "/*\n" });
  const path = pathOf("t");
  sh(`mkdir ${old}; git worktree move "${path}" ${old}/t; git update-ref -d refs/stepflow-snapshots/${runId}/t`);
  for (const gone of [dirname(path), project.record(runId, "worktrees")]) rmSync(gone, { recursive: true });
  const manifest = project.record(runId, "stepflow.json");
  writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest, "utf8")), format: 1 }));

  const everything = () => sh(`find .git ${old} -type f -exec cksum {} +`);
  const before = everything();
  sh("cp -a . ../copy");
  const copy = join(dirname(project.dir), "copy");
  const { code, json } = await resumeIn(copy, "--max-agents", "9");
  expect([code, project.model.turns.length]).toEqual([0, 4]);
  expect(sh(`git merge -q ${json.value.branch}; cat b.txt c.txt`, copy)).toBe("new\nnew");
  expect((await project.spawn(["clean", "--json"], { cwd: copy }).done).json.removed).toHaveLength(2);
  expect([sh("ls .stepcode/workflows", copy), everything()]).toEqual(["runs", before]);

  sh(`git worktree remove --force ${old}/t; git branch -q -D stepflow/${runId}/t`);
  expect(await project.resume("--max-agents", "9")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("kept no copy"),
  });
});
