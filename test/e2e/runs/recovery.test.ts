import { appendFileSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, echo, holding, httpError } from "../../support/model.js";
import { createProject, isAlive, kill } from "../../support/project.js";

test("after SIGKILL of the CLI, the host, the worker and the server, resume repeats at most one call per running agent", async () => {
  const [agents, steps, concurrency] = [12, 10, 4];
  const tenSteps = ({ prompt, step, results }) =>
    step < steps - 1
      ? call("read_file", { path: `${step}.txt` })
      : `${prompt}:${results.join("").replace(/1\t|\n/g, "")}`;
  let asked = 0;
  const hold = holding(() => ++asked > 55, tenSteps);
  const files = Object.fromEntries(Array.from({ length: steps }, (_, n) => [`${n}.txt`, `${n}`]));
  const project = await createProject({ files, respond: hold.respond, engine: {} });
  const { child } = project.start(
    `return parallel(Array.from({ length: ${agents} }, (_, n) => () => agent("a" + n)));`,
    "--concurrency",
    `${concurrency}`,
  );
  await expect.poll(() => hold.held.length).toBe(concurrency);

  kill(child.pid);
  await project.crash({ isTotal: true });
  await expect.poll(async () => (await project.cli("runs", "--json")).json[0].status).toBe("interrupted");
  hold.open();
  const run = await project.resume();

  expect(run).toMatchObject({ code: 0, runId: project.runIds()[0], agents: { total: agents, completed: agents } });
  expect(run.value).toEqual(Array.from({ length: agents }, (_, n) => `a${n}:012345678`));
  expect(run.usage.outputTokens).toBe(agents * steps * 10);
  const keyOf = ({ prompt, step }) => `${prompt}/${step}`;
  const repeated = project.model.turns.map(keyOf).filter((key, index, all) => all.indexOf(key) !== index);
  expect(repeated.toSorted()).toEqual(hold.held.slice(0, concurrency).map(keyOf).toSorted());
});

test("a model call in flight survives the server's death, and the worker starts the server again", async () => {
  const hold = holding(({ prompt }) => prompt === "slow");
  const project = await createProject({ respond: hold.respond, engine: {} });
  const { done } = project.start(`return [await agent("slow"), await agent("after")];`);
  await expect.poll(() => hold.held.length).toBe(1);
  const { server } = await project.engineStatus();
  kill(server.pid);
  await expect.poll(async () => (await project.engineStatus()).server?.pid ?? server.pid).not.toBe(server.pid);
  hold.open();
  expect((await done).json.value).toEqual(["<slow>", "<after>"]);
  expect(project.model.prompts()).toEqual(["slow", "after"]);
});

test("an attempt that timed out while its worker was frozen is joined, not repeated", async () => {
  const hold = holding(() => true);
  const project = await createProject({ respond: hold.respond });
  const { done } = project.start(`return agent("slow");`);
  await expect.poll(() => hold.held.length).toBe(1);
  const attempt = async () => (await project.temporal("describe")).pendingActivities[0].attempt;
  const worker = project.workerPid();
  process.kill(worker, "SIGSTOP");
  await expect.poll(attempt, { interval: 500 }).toBeGreaterThan(1);
  process.kill(worker, "SIGCONT");
  await expect.poll(async () => (await project.temporal("describe")).pendingActivities[0].state).toMatch(/STARTED/);
  hold.open();
  expect((await done).json.value).toBe("<slow>");
  expect(project.model.prompts()).toEqual(["slow"]);
});

test("a killed worker is revived, and a command in flight is not launched again", async () => {
  const command = "echo launched >> launches; until [ -e go ]; do sleep 0.1; done; echo finished";
  const project = await createProject({
    respond: ({ step, last }) => (step === 0 ? call("run_command", { command }) : last),
  });
  const { done } = project.start(`return agent("build");`);
  await expect.poll(() => project.has("launches")).toBe(true);
  kill(project.workerPid());
  project.write({ go: "" });
  expect((await done).json.value).toBe("Exit code: 0\nfinished\n");
  expect(project.read("launches")).toBe("launched\n");
});

test("with the engine's database lost and the records torn, resume goes on from the journal", async () => {
  let asked = 0;
  const hold = holding(() => ++asked === 3);
  const project = await createProject({ respond: hold.respond, engine: {} });
  project.write({
    "script.js": `let rounds = 0; while (rounds < 3) { await agent("same"); log("round " + ++rounds); } return rounds;`,
  });
  const runId = (await project.cli("run", "script.js", "--detach")).stdout.trim();
  await expect.poll(() => hold.held.length).toBe(1);
  expect((await project.cli("engine", "stop")).stderr).toContain(`stepflow resume ${runId}`);
  rmSync(join(project.engineHome, "engine"), { recursive: true });
  const transcripts = readdirSync(project.record(runId, "transcripts")).map((name) => `transcripts/${name}`);
  for (const file of ["events.jsonl", "journal.jsonl", ...transcripts])
    appendFileSync(project.record(runId, file), '{"torn');

  expect(await project.resume()).toMatchObject({ code: 0, value: 3, agents: { total: 3, completed: 3 } });
  expect(project.model.turns).toHaveLength(4);
  expect(project.read(`.stepcode/workflows/runs/${runId}/events.jsonl`).match(/round \d/g)).toEqual([
    "round 1",
    "round 2",
    "round 3",
  ]);
});

test("resume of a partial run retries only what failed, even when two are started at once", async () => {
  const project = await createProject({
    respond: (turn) => (turn.prompt === "b" ? httpError(400, "not today") : echo(turn)),
  });
  const first = await project.run(
    `return pipeline(["a", "b"], (item) => agent(item), (previous) => agent("check " + previous));`,
  );
  expect(first).toMatchObject({ code: 3, value: ["<check <a>>", null] });
  project.model.respond = echo;
  project.model.turns.length = 0;
  for (const run of await Promise.all([project.resume(), project.resume()])) {
    expect(run).toMatchObject({ code: 0, runId: first.runId, value: ["<check <a>>", "<check <b>>"], failures: [] });
  }
  expect(project.model.prompts()).toEqual(["b", "check <b>"]);
});

test("stop ends a run and its commands with the worker gone, and resume continues it", async () => {
  const command = "setsid sleep 600 & echo $! > stray.pid; wait";
  const project = await createProject({
    respond: ({ prompt, step, last }) => (prompt === "build" && step === 0 ? call("run_command", { command }) : last),
    ownHost: {},
  });
  const { child } = project.start(`return [await agent("first"), await agent("build")];`);
  await expect.poll(() => project.has("stray.pid") && project.read("stray.pid")).toMatch(/\n/);
  kill(child.pid);
  await project.crash();

  expect((await project.cli("stop", "last", "--json")).json).toMatchObject({
    status: "stopped",
    agents: { completed: 1 },
  });
  expect(isAlive(Number(project.read("stray.pid")))).toBe(false);
  expect((await project.temporal("describe")).workflowExecutionInfo.status).toMatch(/CANCELED/);
  const run = await project.resume();
  expect(run).toMatchObject({
    value: ["first", expect.stringContaining("The command was stopped")],
    agents: { reused: 1 },
  });
});

test("a run that is stopped from another terminal exits with 130", async () => {
  const hold = holding(() => true);
  const project = await createProject({ respond: hold.respond });
  const { done } = project.start(`return agent("slow");`);
  await expect.poll(() => hold.held.length).toBe(1);
  await project.cli("stop", "last");
  expect(await done).toMatchObject({ code: 130, json: { status: "stopped" } });
  expect(project.workerPid()).toBeUndefined();
});

test("a stop is not undone by a resume that was waiting for the worker's place", async () => {
  const hold = holding(() => true);
  const project = await createProject({ respond: hold.respond });
  await project.run(`return agent("slow");`, "--detach");
  await expect.poll(() => hold.held.length).toBe(1);
  const { output, done } = project.spawn(["resume", "last", "--concurrency", "2"]);
  await expect.poll(() => output.stderr).toContain("Waiting for the model calls in flight");
  await project.cli("stop", "last");
  expect(await done).toMatchObject({ code: 2, stderr: expect.stringContaining("was stopped meanwhile") });
  expect(await project.ended()).toMatchObject({ status: "stopped" });
});
