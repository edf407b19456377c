import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, inject, test } from "vitest";
import { openRun } from "../../../dist/client/index.js";
import { mainAgent } from "../../support/conversation.js";
import { call, echo, holding } from "../../support/model.js";
import { logOf, wordsFor } from "../../support/programs.js";
import { createProject, danglingLinks, isAlive, scratchFolder } from "../../support/project.js";

const DELETED = /The records of \S+ were deleted/;
/** Notes each launch outside the project, by the id of a child that has left the job's process tree, and waits. */
const WAITING = `(set -m; sleep 600 & echo $! >>"$HOME/launches"); until [ -e "$HOME/go" ]; do sleep 0.1; done; echo done`;
const WAITING_JOB = `job(${JSON.stringify(WAITING)})`;

function launches({ home }) {
  const path = join(home, "launches");
  return existsSync(path) ? readFileSync(path, "utf8").trimEnd().split("\n").map(Number) : [];
}

const launched = (project, count = 1) => expect.poll(() => launches(project)).toHaveLength(count);
const cliIn = (project, cwd, ...args) => project.spawn([...args, "--json"], { cwd }).done;

test("records disturb no tool, and resume from an archive in another clone with another home", async () => {
  const project = await createProject({
    files: {
      "sum.test.js": 'require("node:test").test("passes", () => {});',
      ".stepcode/workflows/runs/old-00000000/stepflow.json": '{"format": 1, "ended": {}}',
      ".stepcode/workflows/runs/old-00000000/locks/run/1.evicted": "",
    },
  });
  symlinkSync("null", project.record("old-00000000", "locks/run/2"));
  const tools = JSON.stringify(`"${process.execPath}" --test && git status --short --untracked-files=all >&2`);
  const script = `const { ok, output } = await job(${tools});
    return [ok, output.includes(".stepcode"), await agent("first"), await agent("second")];`;
  expect(await project.run(script, "--max-agents", "1")).toMatchObject({ status: "paused" });
  expect(danglingLinks(project.dir)).toEqual([]);

  const clone = scratchFolder();
  const restore = `git init --quiet && cp -RL "$0/.stepcode" . &&
    find .stepcode -name .gitignore -delete && find .stepcode -type d -empty -delete && chmod -R go+rX .stepcode`;
  execFileSync("sh", ["-c", restore, project.dir], { cwd: clone, env: project.env });
  expect(readdirSync(clone, { recursive: true }).filter((name) => /["*:<>?|]/.test(name))).toEqual([]);
  project.env.STEPFLOW_HOME = scratchFolder({
    "temporal.yaml": JSON.stringify({ address: inject("suite").sharedServer.address }),
  });
  const resumed = await cliIn(project, clone, "resume", "last", "--max-agents", "2");
  expect(resumed).toMatchObject({ code: 0, json: { value: [true, false, "<first>", "<second>"] } });
  expect(project.model.prompts()).toEqual(["first", "second"]);
  expect(project.git("-C", clone, "status", "--short")).toBe("");
});

test("a job whose files are deleted is lost, and a run whose records are deleted ends with all its processes", async () => {
  const [program, ...args] = wordsFor("mcp-server");
  const hold = holding(
    ({ step }) => step === 1,
    () => call("mcp__tickets__add_up", { a: 1, b: 2 }),
  );
  const project = await createProject({
    config: `[mcp_servers.tickets]\ncommand = ${JSON.stringify(program)}\nargs = ${JSON.stringify(args)}`,
    respond: hold.respond,
  });
  const { done, output } = project.start(
    `await ${WAITING_JOB}; return parallel([agent("busy"), ${WAITING_JOB}]);`,
    "--permissions",
    "full-access",
  );
  await launched(project);
  const [runId] = project.runIds();
  const worker = project.workerPid();
  for (const name of ["locks", "jobs"]) rmSync(project.record(runId, name), { recursive: true });
  await launched(project, 2);
  await expect.poll(() => output.stderr).toContain("The job was lost");
  await expect.poll(() => hold.held).toHaveLength(1);
  await expect.poll(() => project.has(`.stepcode/workflows/runs/${runId}/locks`)).toBe(true);
  expect([project.workerPid(), launches(project).map(isAlive)]).toEqual([worker, [false, true]]);

  const result = openRun(runId, { cwd: project.dir }).result();
  project.git("clean", "-fdx");
  hold.open();
  await expect(result).rejects.toThrow(DELETED);
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringMatching(DELETED) });
  expect([worker, ...launches(project), logOf(project, "mcp")[0].pid].map(isAlive)).toEqual(Array(4).fill(false));
  expect([project.model.turns.length, project.has(".stepcode")]).toEqual([2, false]);
});

test("a session reports a run whose records are deleted, and ends when its own are", async () => {
  const plan = {
    Audit: [call("workflow", { script: `return ${WAITING_JOB};` })],
    // The worker kills this command once it sees a file go, so an `rm -r` in place could be cut off half way.
    Tidy: [call("run_command", { command: `mv .stepcode old && rm -r old; ${WAITING}` })],
  };
  const project = await createProject({ respond: mainAgent(plan, echo) });
  const audit = project.turn("ultraloop", "Audit", "--permissions", "full-access");
  await launched(project);
  rmSync(project.record(project.runIds()[0]), { recursive: true });
  expect(await audit).toMatchObject({
    code: 3,
    status: "partial",
    value: expect.stringMatching(DELETED),
    failures: [{ error: expect.stringMatching(DELETED) }],
  });

  const tidy = await project.turn("ultraloop", "Tidy", "--permissions", "full-access");
  expect(tidy).toMatchObject({ code: 1, stderr: expect.stringMatching(DELETED) });
  await expect.poll(() => launches(project).filter(isAlive)).toEqual([]);
  expect([project.model.turns.length, project.has(".stepcode")]).toEqual([3, false]);
});

test("a copy leaves the original's worker and job alone, and a renamed project keeps its job", async () => {
  const project = await createProject();
  const { done } = project.start(`await agent("first"); return (await ${WAITING_JOB})?.output ?? "lost";`);
  await launched(project);
  const worker = project.workerPid();
  const [runId] = project.runIds();
  const [copy, renamed] = ["copy", "renamed"].map((name) => join(dirname(project.dir), name));
  execFileSync("cp", ["-a", project.dir, copy]);

  expect((await cliIn(project, copy, "show", "last")).json.status).toBe("interrupted");
  const refused = await cliIn(project, copy, "resume", "last");
  expect(refused.code).not.toBe(0);
  expect(refused.stderr).toContain(`is at work in ${project.dir}`);
  expect((await project.spawn(["stop", "last"], { cwd: copy }).done).code).toBe(0);
  const { workflowExecutionInfo } = await project.temporal("describe");
  expect(workflowExecutionInfo.status).toMatch(/RUNNING/);
  expect([worker, ...launches(project)].map(isAlive)).toEqual([true, true]);

  renameSync(project.dir, renamed);
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringContaining(`stepflow resume ${runId}`) });
  expect([isAlive(worker), existsSync(project.dir)]).toEqual([false, false]);
  const inCopy = await cliIn(project, copy, "resume", "last");
  expect(inCopy.json.failures).toMatchObject([{ error: expect.stringContaining("The job was lost") }]);
  expect(launches(project).map(isAlive)).toEqual([true]);

  project.writeHome({ go: "" });
  expect(await cliIn(project, renamed, "resume", "last")).toMatchObject({ code: 0, json: { value: "done\n" } });
  expect([launches(project).map(isAlive), project.model.prompts()]).toEqual([[false], ["first"]]);
  expect(existsSync(project.dir)).toBe(false);
});
