import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, holding } from "../../support/model.js";
import { createProject, scratchFolder } from "../../support/project.js";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const ODD = '-odd "name"\n.txt';

test("diff gives a patch of the run's changes alone, and undo keeps the user's work from before and after", async () => {
  const hold = holding(
    ({ step }) => step === 1,
    ({ step }) => (step === 0 ? call("edit_file", { path: "a.txt", search: "5", replace: "five" }) : "done"),
  );
  const project = await createProject({
    files: {
      "a.txt": LINES,
      "gone/b.txt": "b\n",
      "run.sh": "",
      "win.bat": "a\r\n",
      "mine.txt": "",
      ".gitignore": "built\n",
      ".gitattributes": "*.bat eol=crlf\n",
    },
    respond: hold.respond,
  });
  project.commit();
  project.write({ "a.txt": `before\n${LINES}`, "draft.bin": Buffer.from([0, 255]) });
  const before = scratchFolder();
  cpSync(project.dir, before, { recursive: true });
  const command = `rm -r gone; chmod +x run.sh; printf 'b\\r\\n' >> win.bat; printf '\\0\\1' > draft.bin; touch built; ln -s a.txt link; mkdir new; echo x > "new/$ODD"`;
  const { done } = project.start(
    `await job(${JSON.stringify(command)}, { env: { ODD: ${JSON.stringify(ODD)} } }); await agent("edit", { label: "edit" });`,
    "--permissions=full-access",
  );
  await expect.poll(() => hold.held.length).toBe(1);
  project.write({ "mine.txt": "saved while the model thinks" });
  expect(await project.cli("undo", "last")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("still at work"),
  });
  hold.open();
  const changes = ["a.txt", "draft.bin", "gone/b.txt", "link", `new/${ODD}`, "run.sh", "win.bat"];
  expect(await done).toMatchObject({
    code: 0,
    json: { changes },
    stderr: expect.stringMatching(/7 files changed.*\n {2}- a.txt/),
  });

  expect((await project.cli("diff", "last", "edit")).stdout).toMatch(
    /^diff --git a\/a.txt b\/a.txt\n.*\n-5\n\+five\n 6\n 7\n 8\n$/s,
  );
  execFileSync("git", ["apply", "--exclude=win.bat"], {
    cwd: before,
    env: project.env,
    input: (await project.cli("diff", "last")).stdout,
  });
  for (const path of ["a.txt", "draft.bin", "link", `new/${ODD}`])
    expect(readFileSync(join(before, path), "utf8")).toBe(project.read(path));

  const edited = project.read("a.txt");
  project.write({ "a.txt": edited.replace("five", "FIVE") });
  expect(await project.turn("undo", "last")).toMatchObject({ code: 1, undone: [], conflicts: ["a.txt"] });
  expect(project.has("link")).toBe(true);
  project.write({ "a.txt": `${edited}after\n` });
  expect(await project.turn("undo", "last")).toMatchObject({ code: 0, undone: changes });
  expect([
    project.read("a.txt"),
    project.read("win.bat"),
    readFileSync(join(project.dir, "draft.bin")),
    project.has("new"),
  ]).toEqual([`before\n${LINES}after\n`, "a\r\n", Buffer.from([0, 255]), false]);
  expect(project.git("status", "--short")).toBe(" M a.txt\n M mine.txt\n?? draft.bin\n?? script.js");
  expect(await project.turn("undo", "last")).toMatchObject({ code: 0, undone: [] });

  // What was undone is not reported as done.
  expect(await project.resume()).toMatchObject({
    code: 3,
    stale: [{ label: expect.stringContaining("rm -r gone") }],
    usage: { outputTokens: 20 },
  });
});

test("undo never deletes a file that git had ignored", async () => {
  const project = await createProject({
    files: { ".gitignore": ".env*\n", ".env": "mine", ".env.local": "mine", "old/a.txt": "a" },
  });
  project.commit();
  const { changes } = await project.run(`await job("echo dist > .gitignore; mv .env.local moved; mv old new");`);
  expect(changes).toEqual([".gitignore", "moved", "new/a.txt", "old/a.txt"]);
  expect(await project.cli("undo", "last")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("would delete moved."),
  });
  renameSync(join(project.dir, "moved"), join(project.dir, ".env.local"));
  expect((await project.turn("undo", "last")).undone).toEqual([".gitignore", "new/a.txt", "old/a.txt"]);
  expect([project.read(".env"), project.read(".env.local")]).toEqual(["mine", "mine"]);
});

test("diff and undo take one turn of a session, with the run that it started, outside git too", async () => {
  const script = 'await job("echo run > c.txt; echo more >> a.txt");';
  const project = await createProject({
    files: { "a.txt": "old\n" },
    respond: ({ message, stepsSinceMessage: step }) =>
      (message.startsWith("first")
        ? [call("write_file", { path: "b.txt", content: "b\n" })]
        : [call("run_command", { command: "echo turn > a.txt" }), call("workflow", { script })])[step] ?? "done",
  });
  renameSync(join(project.dir, ".git"), join(project.home, "no-git"));
  const { sessionId, changes } = await project.turn("prompt", "first");
  expect(changes).toEqual(["b.txt"]);
  expect(await project.turn("ultraloop", "second", "--continue")).toMatchObject({
    code: 0,
    changes: ["a.txt", "c.txt"],
  });
  expect((await project.cli("diff", sessionId)).stdout).toMatch(/-old\n\+turn\n\+more\n.*\+run\n$/s);
  expect(await project.turn("undo", sessionId)).toMatchObject({ undone: ["a.txt", "c.txt"] });
  expect(await project.turn("undo", sessionId, "--turn", "1")).toMatchObject({ undone: ["b.txt"] });
  expect([project.read("a.txt"), project.has("b.txt"), project.has("c.txt")]).toEqual(["old\n", false, false]);
});

test("a run goes on in a fresh clone with its edits, its paths lead there, and its own output is no change", async () => {
  const project = await createProject({
    files: { "a.txt": "old\n" },
    respond: ({ prompt, step, last }) => (step === 0 ? call("read_file", { path: prompt }) : last),
  });
  project.commit();
  project.write({
    "script.js": `
      const { output, logPath } = await job("echo new > a.txt; sleep 0.3; pwd");
      await agent(logPath);
      const again = await agent(logPath);
      await job("cat a.txt > b.txt", { cwd: output.trim() });
      return [again, logPath];`,
  });
  await project.spawn(["run", "script.js", "--max-agents", "1"], { under: ["bash", "-c", '"$@" &> out.log', "bash"] })
    .done;
  expect(project.read("out.log")).toMatch(/paused.*1 file changed/s);
  const clone = join(scratchFolder(), "clone");
  project.git("clone", "--quiet", ".", clone);
  cpSync(join(project.dir, ".stepcode"), join(clone, ".stepcode"), { recursive: true, dereference: true });
  const { json } = await project.spawn(["resume", "last", "--max-agents", "2", "--json"], { cwd: clone }).done;
  expect(json).toMatchObject({ status: "completed", changes: ["a.txt", "b.txt"], usage: { outputTokens: 40 } });
  expect([json.value[0], json.value[1].startsWith(clone), statSync(json.value[1]).isFile()]).toEqual([
    `1\t${project.dir}\n`,
    true,
    true,
  ]);
  expect([readFileSync(join(clone, "b.txt"), "utf8"), existsSync(join(project.dir, "b.txt"))]).toEqual([
    "new\n",
    false,
  ]);
});
