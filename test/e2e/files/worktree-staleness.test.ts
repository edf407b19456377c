import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { noting, plan, repository, write } from "../../support/plans.js";

test("a redone writer reaches a worktree through its path and through the base 'working', and a dropped merge is listed", async () => {
  const project = await repository({ "a.txt": "old\n", ".gitignore": "script.js\n" });
  project.writeHome({ source: "good\n" });
  const first = await project.run(`
    const tree = await worktree("t");
    await job("cp ~/source a.txt; cp ~/source " + tree.path + "/a.txt", { label: "writer" });
    await agent(JSON.stringify([["write_file", { path: tree.path + "/b.txt", content: "b" }]]), { label: "by path" });
    const { ok } = await job("grep -q good a.txt", { worktree: tree });
    if (ok) await tree.merge();
    return [ok, (await job("cat a.txt", { worktree: await worktree("copy", { base: "working" }) })).output];`);
  expect(first).toMatchObject({ code: 0, value: [true, "good\n"] });
  expect((await project.cli("diff", "last", "by path")).stdout).toContain("+++ b/b.txt");

  project.writeHome({ source: "broken\n" });
  expect(await project.again("--rerun", "writer")).toMatchObject({
    code: 3,
    value: [false, "broken\n"],
    paid: [],
    stale: [{ label: "merge of t", files: ["a.txt", "b.txt"] }],
  });
  expect(await project.again("--stale", "keep")).toMatchObject({ code: 0, stale: [] });
});

test("a worktree that is made again makes nothing stale, and one that is gone does not make a stale result true", async () => {
  const project = await repository({ "a.txt": "old\n", "lock.txt": "", ".gitignore": "script.js\n" });
  await project.run(
    `const tree = await worktree("t", { setup: "date +%N > lock.txt" });
    await agent(${plan(write("a.txt", "fixed\n"))}, { worktree: tree, label: "fix" });
    await job(${noting("test", "true")}, { worktree: tree, label: "test" });
    await agent("[]");
    await tree.merge();
    return tree.path;`,
    "--max-agents=1",
  );
  project.git("worktree", "remove", "--force", "t");
  const remade = await project.again("--max-agents=2");
  expect(remade).toMatchObject({ code: 0, launched: [] });

  writeFileSync(join(remade.value, "a.txt"), "old\n");
  const stale = ["fix", "test"].map((label) => ({ label, files: ["a.txt"] }));
  expect(await project.again()).toMatchObject({ code: 3, stale });
  expect((await project.turn("clean")).removed).toContainEqual(expect.stringMatching(/\/t$/));
  expect(await project.again()).toMatchObject({ code: 3, stale });
});
