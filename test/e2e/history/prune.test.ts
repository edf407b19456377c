import { cpSync, existsSync, lstatSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { RunFolder } from "../../../project/records/run-folder.js";
import { mainAgent } from "../../support/conversation.js";
import { ROOT } from "../../support/machine.js";
import { call } from "../../support/model.js";
import { createProject, scratchFolder } from "../../support/project.js";

function stateOf(...folders) {
  return folders.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => `${name} ${lstatSync(join(folder, name)).ctimeMs}`),
  );
}

/** Checks that a dry run changes nothing and predicts the real one. Gives the ids removed, and the reasons by id. */
async function prune(project, { age = "1ms", watched = [], flags = [] } = {}) {
  const args = ["prune", "--older-than", age, "--json", ...flags];
  const before = stateOf(project.dir, ...watched);
  const dry = await project.cli(...args, "--dry-run");
  expect(stateOf(project.dir, ...watched)).toEqual(before);
  const real = await project.cli(...args);
  expect(real).toMatchObject({ code: 0, json: { ...dry.json, dryRun: false } });
  const { removed, kept } = real.json;
  return { removed: removed.map(({ id }) => id), kept: Object.fromEntries(kept.map(({ id, reason }) => [id, reason])) };
}

test("prune keeps a run for as long as any of its work is unmerged, and then leaves nothing of it", async () => {
  const project = await createProject({ files: { "a.txt": "old\n", ".gitignore": "script.js\nbuilt\n" } });
  project.commit();
  const script = `const tree = await worktree("w", { setup: "echo made > by-setup" });
    await job("echo " + args + " > a.txt", { worktree: tree });
    await tree.merge();
    return tree.path;`;
  const first = await project.run(script, "--args", "first");
  const second = await project.run(script, "--args", "second");
  await expect.poll(() => project.workerPid()).toBeUndefined();
  const branch = ({ runId }, name) => `stepflow/${runId}/${name}`;
  const expectKept = async (...reasons) =>
    expect(await prune(project, { watched: [dirname(first.value)] })).toEqual({
      removed: [],
      kept: { [first.runId]: expect.stringMatching(reasons[0]), [second.runId]: expect.stringMatching(reasons[1]) },
    });
  await expectKept(/integration is not merged/, /is not merged/);

  project.git("merge", "--quiet", branch(first, "integration"));
  writeFileSync(join(first.value, "by-setup"), "edited by hand");
  for (const name of ["w", "integration"]) {
    project.git("worktree", "remove", "--force", join(dirname(second.value), name));
    project.git("branch", "-D", branch(second, name));
  }
  await expectKept(/uncommitted changes, such as by-setup/, /Only its records hold the work/);

  rmSync(join(first.value, "by-setup"));
  writeFileSync(join(first.value, "built"), "");
  await project.cli("clean", second.runId, "--force");
  expect(await prune(project)).toEqual({
    removed: [second.runId],
    kept: { [first.runId]: expect.stringContaining("git ignores, such as built") },
  });

  rmSync(join(first.value, "built"));
  project.git("checkout", "--quiet", branch(first, "integration"));
  expect((await prune(project)).kept).toEqual({ [first.runId]: expect.stringContaining("is checked out in") });
  project.git("checkout", "--quiet", "-");
  expect(await prune(project)).toEqual({ removed: [first.runId], kept: {} });
  expect(project.git("for-each-ref")).not.toContain("stepflow");
  expect(project.git("worktree", "list").split("\n")).toHaveLength(1);
  expect([project.runIds(), existsSync(dirname(first.value)), project.read("a.txt")]).toEqual([[], false, "first\n"]);
});

test("a session that is kept keeps its runs, and an idle one goes with them", async () => {
  const project = await createProject({ respond: mainAgent({ Go: [call("workflow", { script: "return 1;" })] }) });
  const { sessionId, runId } = await project.turn("ultraloop", "Go");
  await expect.poll(() => project.workerPid([sessionId, runId])).toBeUndefined();
  const session = new RunFolder(project.record(runId)).runBeside(sessionId, "session");
  const unread = await session.controls().add({ kind: "request", request: { kind: "say", message: { text: "More" } } });
  expect(await prune(project)).toEqual({
    removed: [],
    kept: {
      [sessionId]: expect.stringContaining("interrupted"),
      [runId]: `It belongs to ${sessionId}, which is kept.`,
    },
  });
  rmSync(join(session.file("controls"), `${unread.id}.json`));
  expect(await prune(project, { age: "1h" })).toEqual({ removed: [], kept: {} });
  expect(await prune(project)).toEqual({ removed: [sessionId, runId], kept: {} });
  expect([project.runIds(), project.sessionIds()]).toEqual([[], []]);
});

test("prune goes by the last end, spares what is unfinished, locked or damaged, and finishes a cut-off removal", async () => {
  const project = await createProject();
  project.env.STEPFLOW_HOME = scratchFolder();
  const fixture = (id) => join(ROOT, "test/fixtures/format-1/runs", id);
  const add = (id, changes, runs = project.record("")) => {
    const folder = new RunFolder(join(runs, id));
    cpSync(fixture("finished-78e9ecfb"), folder.path, { recursive: true });
    const old = { createdAt: "2020-01-01T00:00:00Z", ended: { status: "failed", at: "2020-01-02T00:00:00Z" } };
    writeFileSync(folder.file("manifest"), JSON.stringify({ ...folder.manifest(), runId: id, ...old, ...changes }));
    return folder;
  };
  add("old");
  add("resumed", { ended: { status: "completed", at: new Date().toISOString() } });
  const paused = add("paused", { ended: undefined, paused: { reason: "Paused." } }).file("events");
  writeFileSync(paused, readFileSync(paused, "utf8").replace(/"at":\d+/g, '"at":1'));
  add("newer", { format: 99 });
  await add("batched").batches.saveBatch({ name: "1", provider: "anthropic", requests: [], createdAt: 0 });
  const { lock } = add("locked");
  lock.tryAcquire("command", { isAdvisory: true, shouldRenew: () => false });
  renameSync(add("cut").path, project.record(".stepflow-removed-cut"));
  const other = scratchFolder();
  add("elsewhere", {}, join(other, ".stepcode/workflows/runs"));
  await project.spawn(["runs", "--all"], { cwd: other }).done;

  expect((await project.cli("runs")).stdout).not.toContain("cut");
  expect(await project.cli("prune")).toMatchObject({ code: 2, stderr: expect.stringContaining("--older-than") });
  expect(await project.cli("prune", "--older-than", "30")).toMatchObject({ code: 2 });
  expect((await project.cli("prune", "--older-than", "30d", "--dry-run")).stdout).toMatch(
    /^Would remove old\n(Would keep .*\n){3}Would remove 1 run and 0 sessions\.\n$/,
  );
  expect(await prune(project, { age: "30d", flags: ["--all"], watched: [other, project.env.STEPFLOW_HOME] })).toEqual({
    removed: ["old", "elsewhere"],
    kept: {
      paused: expect.stringContaining("It is paused"),
      batched: expect.stringContaining("batch"),
      locked: expect.stringContaining("Another stepflow process"),
    },
  });
  lock.release();
  expect(project.runIds().sort()).toEqual(["batched", "locked", "newer", "paused", "resumed"]);
});
