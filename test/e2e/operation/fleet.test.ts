import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { expect, inject, onTestFinished, test } from "vitest";
import { listProcesses } from "../../../project/system/processes.js";
import { call, echo, holding, KEY } from "../../support/model.js";
import { createProject, isAlive, kill, scratchFolder } from "../../support/project.js";

/** A worker started under it cannot see the others' processes, and all of its own die with it. */
const ANOTHER_MACHINE = "unshare --user --map-root-user --pid --fork --kill-child --mount-proc".split(" ");
const HAS_NAMESPACES = spawnSync(ANOTHER_MACHINE[0], [...ANOTHER_MACHINE.slice(1), "true"]).status === 0;

function descendantsOf(pid) {
  return listProcesses().flatMap((one) => (one.parent === pid ? [one.pid, ...descendantsOf(one.pid)] : []));
}

async function createFleet(options) {
  const project = await createProject(options);
  const { address } = inject("suite").sharedServer;
  const settings = JSON.stringify({ address, task_queue: "team" });
  const homeWith = (key) => scratchFolder({ "temporal.yaml": settings, "signing.key": key.repeat(32) });
  project.env.STEPFLOW_HOME = homeWith("a");
  return Object.assign(project, {
    /** Each has a home of its own, and a key for the model that tells its calls apart. */
    async join(name, { key = "a", under } = {}) {
      const env = { STEPFLOW_HOME: homeWith(key), STEP_API_KEY: name, WORKER: name };
      const worker = project.spawn(["worker"], { env, under });
      await expect.poll(() => worker.output.stderr).toContain("on the queue team");
      return worker;
    },
    callers: () => project.model.requests.map(({ headers }) => headers.authorization.replace("Bearer ", "")),
  });
}

test("two workers share a run, and when the one that runs its workflow is killed, the other finishes it", async () => {
  const [agents, concurrency] = [100, 6];
  const twoSteps = (turn) => (turn.step === 0 ? call("list_directory", {}) : echo(turn));
  let isFull = false;
  // Calls are slow until both workers have made some, and then held until the kill.
  const hold = holding(
    () => isFull,
    async (turn) => {
      isFull ||= new Set(project.callers()).size === 2;
      if (!isFull) await new Promise((resolve) => setTimeout(resolve, 500));
      return twoSteps(turn);
    },
  );
  const project = await createFleet({ respond: hold.respond });
  const script = `return parallel(Array.from({ length: ${agents} }, (_, n) => agent("a" + n, { model: "opus" })));`;
  const { done, output } = project.start(script, "--concurrency", `${concurrency}`);
  const stranger = await project.join("stranger", { key: "b" });
  await expect.poll(() => output.stderr).toContain("The run waits for a worker of the queue team");
  await expect.poll(() => stranger.output.stderr).toContain("it was started with another key");

  expect((await project.cli("show", "last")).stdout).toContain("It goes on once the queue team has a worker");

  const first = await project.join("first");
  await expect.poll(project.callers).toContain("first");
  const second = await project.join("second");
  await expect.poll(() => hold.held.length).toBe(concurrency);
  const inFlight = project.callers().slice(-concurrency);
  kill(first.child.pid);
  await first.done;
  hold.open();

  const run = await done;
  expect(run).toMatchObject({ code: 0, json: { value: Array.from({ length: agents }, (_, n) => `<a${n}>`) } });
  expect(run.stderr).toContain('The model "opus" is not set up');
  expect(project.model.turns.length - 2 * agents).toBeLessThanOrEqual(
    inFlight.filter((name) => name === "first").length,
  );
  expect(new Set(project.callers())).toEqual(new Set(["first", "second"]));
  expect(project.callers()).not.toContain(KEY);
  second.child.kill("SIGTERM");
  expect((await second.done).code).toBe(0);
});

test.runIf(HAS_NAMESPACES)("a run is steered across machines, and outlives the one that ran its workflow", async () => {
  const hold = holding(({ prompt }) => prompt === "hangs");
  const project = await createFleet({ respond: hold.respond });
  const far = await project.join("far", { under: ANOTHER_MACHINE });
  const beat = (name) => `echo $WORKER >> ${name}; while sleep 0.1; do echo >> ${name}.beats; done`;
  const { done } = project.start(`
    const skipped = await parallel([agent("hangs"), job("${beat("skipped")}", { label: "endless" })]);
    const again = await job("echo $WORKER >> lost; [ $WORKER = near ] || sleep 600", { rerun: true });
    return [skipped, again.ok];`);
  await expect.poll(() => hold.held.length === 1 && project.has("skipped.beats")).toBe(true);
  expect((await project.cli("runs", "--json")).json).toMatchObject([{ status: "running" }]);
  await project.cli("skip", "last", "hangs");
  await project.cli("skip", "last", "endless");
  await expect.poll(() => project.has("lost")).toBe(true);
  const beats = project.read("skipped.beats");

  await project.join("near");
  kill(far.child.pid);
  expect((await done).json).toMatchObject({ status: "failed", value: [[null, { error: "It was skipped." }], true] });
  expect([project.read("lost"), project.read("skipped.beats")]).toEqual(["far\nnear\n", beats]);
});

test.runIf(HAS_NAMESPACES)("stop ends a run's processes on another machine", async () => {
  const project = await createFleet();
  await project.join("far", { under: ANOTHER_MACHINE });
  const { done } = project.start(`await job("setsid flock held sleep 600 & touch started; wait");`);
  await expect.poll(() => project.has("held")).toBe(true);
  const isHeld = () => spawnSync("flock", ["--nonblock", "held", "true"], { cwd: project.dir }).status !== 0;
  await expect.poll(isHeld).toBe(true);
  await project.cli("stop", "last");
  expect([isHeld(), (await done).code]).toEqual([false, 130]);
});

test.runIf(HAS_NAMESPACES)(
  "a worker that was frozen past its lease writes nothing more, and no edit is lost",
  async () => {
    const lines = (word) => Array.from({ length: 30 }, (_, n) => `${word} ${n};\n`).join("");
    const edit = ({ step, prompt }) =>
      step > 0
        ? "Done."
        : call("edit_file", { path: "shared.txt", search: `old ${prompt};`, replace: `new ${prompt};` });
    const first = holding(
      () => true,
      () => call("write_file", { path: "late.txt", content: "Too late" }),
    );
    const project = await createFleet({ respond: first.respond, files: { "shared.txt": lines("old") } });
    const far = await project.join("far", { under: ANOTHER_MACHINE });
    const { done } = project.start(
      `await agent("0"); await ask("Go on?"); await parallel(Array.from({ length: 29 }, (_, n) => agent(String(n + 1))));`,
    );
    await expect.poll(() => first.held.length).toBe(1);
    const frozen = descendantsOf(far.child.pid);
    for (const pid of frozen) process.kill(pid, "SIGSTOP");
    // The reply waits in the frozen worker's socket.
    project.model.respond = edit;
    first.open();
    await project.join("near");
    const [{ id }] = await project.inbox();
    const connection = await Connection.connect({ address: inject("suite").sharedServer.address });
    onTestFinished(() => connection.close());
    const execution = new Client({ connection }).workflow.getHandle(project.runIds()[0]);
    const { runId } = await execution.describe();
    // A worker whose member does not answer takes longest to exit.
    const [member, ...workers] = frozen;
    for (const pid of workers) process.kill(pid, "SIGCONT");
    await expect.poll(() => workers.every(isAlive)).toBe(false);
    process.kill(member, "SIGCONT");
    expect(await execution.describe()).toMatchObject({ runId, status: { name: "RUNNING" } });
    await project.cli("answer", id, "yes");

    expect(await done).toMatchObject({ code: 0, json: { agents: { completed: 30 } } });
    expect(project.read("shared.txt")).toBe(lines("new"));
    const transcripts = project.record(project.runIds()[0], "transcripts");
    const late = readdirSync(transcripts).filter((name) => readFileSync(join(transcripts, name)).includes("Too late"));
    expect([project.has("late.txt"), late]).toEqual([false, []]);
  },
);

test("a worker that lacks the model's key says so, and the paused run names it", async () => {
  const project = await createFleet();
  const keyless = await project.join("");
  expect(await project.run(`return agent("a");`)).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("Set STEP_API_KEY. Do so for `stepflow worker` on"),
  });
  expect(keyless.output.stderr).toContain("STEP_API_KEY is not set here");
});

test("a detached run says that it needs a worker of its queue", async () => {
  const project = await createFleet();
  expect((await project.run("return 1;", "--detach")).stderr).toContain("while the queue team has a worker");
});

test("a worker without a cluster and a queue says what to set", async () => {
  expect(await (await createProject()).cli("worker")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("set `address` and `task_queue`"),
  });
});
