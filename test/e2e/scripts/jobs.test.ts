import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { KEY } from "../../support/model.js";
import { createProject, isAlive, kill } from "../../support/project.js";

const written = (project, name) => expect.poll(() => project.has(name) && project.read(name)).toMatch(/\n/);

test("a job needs no model, gives its exit code and tail, and keeps its whole log", async () => {
  const project = await createProject({ files: { "sub/file": "" } });
  project.env.OPENAI_API_KEY = "";
  project.env.STEP_API_KEY = "";
  const run = await project.run(`return Promise.all([
    job('ls; echo "$GREETING" >&2; exit 3', { cwd: "sub", env: { GREETING: "it's $(me)" } }), job("seq 100000")]);`);
  expect(run).toMatchObject({
    code: 0,
    agents: { total: 0 },
    value: [
      { ok: false, exitCode: 3, output: "file\nit's $(me)\n" },
      { ok: true, exitCode: 0 },
    ],
  });
  const { output, logPath } = run.value[1];
  const log = readFileSync(logPath, "utf8");
  expect([log.split("\n").length, output]).toEqual([100_001, log.slice(-20_000)]);
  expect(run.stderr).toContain("2 jobs (1 exited non-zero)");
});

test("a job that cannot run or runs out of time is a failure of the run, and the script is told why", async () => {
  const project = await createProject({
    config: '[permissions]\ndeny = ["touch *"]\nallow = ["touch ok"]\n',
    files: { "folder/file": "" },
  });
  const run = await project.run(
    `return Promise.all([job("touch ok"), job("rm -r folder"), job("ls", { cwd: "nowhere" }), job("echo begun; sleep 600", { timeoutMs: 2000 }), job("env")]);`,
    "--on-approval",
    "deny",
  );
  const failure = (error, output = "") => ({ ok: false, exitCode: null, output, error: expect.stringMatching(error) });
  expect(run.value.slice(0, 4)).toMatchObject([
    failure(/"touch \*" denies it/),
    failure(/needs approval/),
    failure(/not a directory/),
    failure(/timed out after 2 s/, "begun\n"),
  ]);
  expect(run.value[4].output).not.toContain(KEY);
  expect([run.status, run.failures.length, project.has("ok"), project.has("folder")]).toEqual([
    "partial",
    4,
    false,
    true,
  ]);
});

test("no more jobs run at once than max_active_jobs", async () => {
  const project = await createProject({ config: "[agents]\nmax_active_jobs = 1\n" });
  const run = await project.run(
    `return parallel([1, 2, 3].map(() => async () => (await job("mkdir lock && sleep 0.3 && rmdir lock")).ok));`,
  );
  expect(run.value).toEqual([true, true, true]);
});

test("a job that runs across a SIGKILL of worker and server is launched once, and its output is whole", async () => {
  const project = await createProject({ engine: {} });
  const command =
    "echo launched >> launches; echo before; until [ -e go ]; do sleep 0.1; done; echo during; echo > gone; until [ -e back ]; do sleep 0.1; done; echo after";
  const { child } = project.start(`return job(${JSON.stringify(command)});`);
  await written(project, "launches");
  kill(child.pid);
  await project.crash({ isTotal: true });
  project.write({ go: "" });
  await written(project, "gone");
  await project.resume("--detach");
  project.write({ back: "" });
  expect(await project.ended()).toMatchObject({
    status: "completed",
    value: { ok: true, output: "before\nduring\nafter\n" },
  });
  expect(project.read("launches")).toBe("launched\n");
});

test("a job whose process vanishes is lost, and is launched again only if it says that is safe", async () => {
  const project = await createProject();
  const vanishing = (name) => `"echo try >> ${name}; [ $(wc -l < ${name}) -gt 1 ] || kill -9 $PPID $$"`;
  const run = await project.run(
    `return Promise.all([job(${vanishing("once")}), job(${vanishing("twice")}, { rerun: true })]);`,
    "--permissions",
    "full-access",
  );
  expect(run).toMatchObject({
    status: "partial",
    value: [{ ok: false, exitCode: null, error: expect.stringContaining("lost") }, { ok: true }],
  });
  expect([project.read("once"), project.read("twice")]).toEqual(["try\n", "try\ntry\n"]);
});

test("when stop returns no descendant lives, however it hid, and resume launches the job again", async () => {
  const project = await createProject({
    files: {
      "spawn.sh": `[ -e again ] && exit 0
        (trap '' TERM; sleep 600 & echo $! >> pids; wait) &
        (setsid sleep 600 & echo $! >> pids)
        env -i sleep 600 & echo $! >> pids
        until [ $(wc -l < pids) -eq 3 ]; do sleep 0.1; done; echo > ready; wait`,
    },
  });
  const { done } = project.start(`return (await job("bash spawn.sh")).ok;`);
  await written(project, "ready");
  const pids = project.read("pids").trim().split("\n").map(Number);
  expect(pids.map(isAlive)).toEqual([true, true, true]);
  await project.cli("stop", "last");
  expect(pids.map(isAlive)).toEqual([false, false, false]);
  expect((await done).code).toBe(130);
  project.write({ again: "" });
  expect(await project.resume()).toMatchObject({ code: 0, value: true });
});

test("timers ring in order, a cleared one never does, and none keeps a finished script waiting", async () => {
  const project = await createProject();
  const run = await project.run(`
    const rung = [];
    setTimeout((name) => rung.push(name), 600, "later");
    setTimeout(() => rung.push("sooner"), 200);
    clearTimeout(setTimeout(() => rung.push("cleared"), 100));
    await sleep(1000);
    return [rung, await Promise.race([agent("quick"), sleep(3_600_000)])];`);
  expect(run).toMatchObject({ code: 0, value: [["sooner", "later"], "<quick>"] });
  expect(run.stderr).not.toContain("Warning");
});

test("a sleep keeps its deadline through a pause", async () => {
  const project = await createProject();
  const { runId } = await project.run(`await sleep(3_600_000);`, "--detach");
  const deadlines = () =>
    project.has(`.stepcode/workflows/runs/${runId}/journal.jsonl`)
      ? readFileSync(project.record(runId, "journal.jsonl"), "utf8").match(/(?<="at":)\d+/g)
      : null;
  await expect.poll(deadlines).toHaveLength(1);
  await project.cli("pause", "last");
  await project.resume("--detach");
  const timer = async () =>
    (await project.temporal("show")).events.find(
      (event, _at, all) => event.timerStartedEventAttributes && !all.at(-1).workflowExecutionTerminatedEventAttributes,
    );
  await expect.poll(timer).toBeDefined();
  const { eventTime, timerStartedEventAttributes, userMetadata } = await timer();
  const seconds = Number.parseFloat(timerStartedEventAttributes.startToFireTimeout);
  expect(seconds).toBeLessThan(3600);
  expect(Date.parse(eventTime) + seconds * 1000).toBeGreaterThanOrEqual(Number(deadlines()[0]));
  expect(deadlines()).toHaveLength(1);
  expect(Buffer.from(userMetadata.summary.data, "base64").toString()).toContain("the script's timer of 1 h 0 min");
});

test("a job that can never be launched fails at once, and says why", async () => {
  const project = await createProject();
  const run = await project.run(`
    const envs = [{ DIFF: "x".repeat(3e6) }, { PATH: "/nowhere" }, { TEXT: "a\\0b" }];
    return (await parallel(envs.map((env) => job("true", { env })))).map((result) => result?.ok ?? false);`);
  expect(run).toMatchObject({ status: "partial", value: [false, false, false] });
  expect(run.failures.map(({ error }) => error).toSorted()).toEqual([
    expect.stringMatching(/E2BIG.*Write long values to a file/),
    expect.stringMatching(/ENOENT.*PATH/),
    expect.stringMatching(/null bytes/),
  ]);
});
