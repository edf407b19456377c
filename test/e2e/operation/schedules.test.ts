import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, inject, test } from "vitest";
import { holding, KEY } from "../../support/model.js";
import { createProject, isAlive, kill } from "../../support/project.js";

const HOUR_MS = 3_600_000;

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** Reads the files where it can, since each look through the CLI costs a process. */
function schedulesOf(project) {
  const path = (...parts) => join(project.engineHome, ...parts);
  const log = (name) => path("schedules", name, "firings.json");
  const firings = (name) => (existsSync(log(name)) ? readJson(log(name)).firings : []);
  return {
    firings,
    outcomes: (name) => firings(name).map(({ outcome }) => outcome),
    cli: (...args) => project.cli("schedule", ...args),
    status: async (name) => (await project.cli("schedule", "list", name, "--json")).json[0],
    processes: () => {
      const record = readdirSync(path("host")).find((name) => name.endsWith(".schedules.json"));
      const { host, workers } = readJson(path("host", record));
      return { host: host.pid, worker: workers[0]?.pid };
    },
    temporalId: (name) => `${readFileSync(path("schedules", "queue.txt"), "utf8").trim()}.${name}`,
    /** Makes it look as if it had been added ten hours ago, and had never fired. */
    backdate: (name) => {
      const file = path("schedules", name, "schedule.json");
      const from = new Date(Math.floor((Date.now() - 10.5 * HOUR_MS) / 1000) * 1000).toISOString();
      const schedule = readJson(file);
      writeFileSync(file, JSON.stringify({ ...schedule, activeSince: from, timing: { ...schedule.timing, from } }));
      if (existsSync(log(name))) writeFileSync(log(name), JSON.stringify({ ...readJson(log(name)), firedUntil: from }));
    },
  };
}

async function temporal(project, address, ...args) {
  const command = [...args, "--address", address, "--output", "json"];
  const { stdout } = await promisify(execFile)(inject("suite").program, command, { env: project.env });
  return stdout && JSON.parse(stdout);
}

const hasEnded = (project, runId) => existsSync(project.record(runId, "result.json"));

test("`add` refuses at once what could never fire, and keeps nothing", async () => {
  const project = await createProject({ files: { "audit.js": `agent("Look")`, "broken.js": "return (" }, ownHost: {} });
  const refusals = [
    [["../up", "audit.js", "--every", "1h"], "cannot name a schedule"],
    [["x", "audit.js"], "one of --cron"],
    [["x", "audit.js", "--cron", "0 25 * * *"], '"25" as the hour'],
    [["x", "broken.js", "--every", "1h"], "broken.js"],
    [["x", "audit.js", "--every", "1h", "--budget", "lots"], "budget"],
    [["x", "audit.js", "--every", "1h"], "No model is set up", { STEP_API_KEY: "" }],
    [["x", "audit.js", "--every", "1h"], "Only a person", { STEPFLOW_JOB: "/a/job" }],
  ];
  for (const [args, message, env] of refusals) {
    const { code, stderr } = await project.spawn(["schedule", "add"].concat(args), { env }).done;
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  }
  expect(existsSync(join(project.engineHome, "schedules"))).toBe(false);
});

test("a schedule fires by itself, one run at a time and against the last, until it is removed", async () => {
  const model = holding(() => true);
  const script = `await agent(args.topic); await finding({ title: "Too short", path: "a.txt", quote: "a" });`;
  const files = { "a.txt": "a\n", "audit.js": script };
  const project = await createProject({ files, respond: model.respond, ownHost: {} });
  const { cli, firings, outcomes, status, processes, temporalId } = schedulesOf(project);
  const { address } = inject("suite").sharedServer;

  expect((await cli("add", "tick", "audit.js", "--every", "2s", "--args", '{"topic": "carts"}')).code).toBe(0);
  await expect.poll(() => outcomes("tick")).toEqual(["skipped", "started"]);
  const [first] = project.runIds();
  expect((await cli("list")).stdout).toContain(`${first} is still running`);
  expect(readJson(project.record(first, "stepflow.json")).schedule).toBe("tick");
  const described = await temporal(project, address, "schedule", "describe", "--schedule-id", temporalId("tick"));
  expect(Number(described.info.actionCount)).toBeGreaterThan(0);
  expect(await cli("trigger", "tick")).toMatchObject({ code: 1, stderr: expect.stringContaining("still running") });

  // The host and the schedule's worker each restore the environment when the other dies.
  for (const victim of ["host", "worker"]) {
    const before = processes();
    kill(before[victim]);
    await expect.poll(() => processes().worker).not.toBe(before.worker);
    await expect.poll(async () => (await status("tick")).state, { interval: 1000 }).toBe("active");
  }
  expect(project.runIds()).toEqual([first]);
  model.open();
  await expect.poll(() => project.runIds().length).toBeGreaterThan(1);
  expect((await cli("pause", "tick", "--json")).json).toMatchObject({ state: "paused", nextAt: null });
  const second = firings("tick").findLast(({ outcome, runId }) => outcome === "started" && runId !== first).runId;
  await expect.poll(() => project.runIds().every((id) => hasEnded(project, id))).toBe(true);
  expect(readJson(project.record(second, "result.json"))).toMatchObject({
    baseline: { source: first },
    findings: [{ baseline: "known" }],
  });
  expect(new Set(project.model.prompts())).toEqual(new Set(["carts"]));
  await expect.poll(() => project.workerPid()).toBeUndefined();
  expect((await project.cli("prune", "--older-than", "1ms", "--dry-run", "--json")).json.kept).toMatchObject([
    {
      id: firings("tick").find(({ outcome }) => outcome === "started").runId,
      reason: expect.stringContaining("baseline"),
    },
  ]);
  expect(await project.spawn(["schedule", "serve"], { env: { STEP_API_KEY: "" } }).done).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("No model is set up"),
  });

  // A firing that cannot start says why. The bundled script of the same name does not stand in.
  expect((await cli("resume", "tick")).code).toBe(0);
  rmSync(join(project.dir, "audit.js"));
  await expect.poll(() => outcomes("tick")[0]).toBe("failed");
  expect((await cli("list")).stdout).toMatch(/active.*failed[^]*no script file at audit.js/);

  const { worker } = processes();
  expect((await cli("remove", "tick")).code).toBe(0);
  expect([isAlive(worker), (await cli("list", "--json")).json]).toEqual([false, []]);
  await expect(temporal(project, address, "schedule", "describe", "--schedule-id", temporalId("tick"))).rejects.toThrow(
    /not found|already completed/,
  );
  const kept = readdirSync(project.engineHome, { recursive: true, withFileTypes: true }).filter((one) => one.isFile());
  expect(kept.filter((one) => readFileSync(join(one.parentPath, one.name), "utf8").includes(KEY))).toEqual([]);
});

test("a schedule outlasts the engine's database, and after a reboot tells of its cause and catches up once", async () => {
  const model = holding(({ prompt }) => prompt === "second");
  const project = await createProject({
    files: { "work.js": `await agent("first"); return agent("second");` },
    respond: model.respond,
    engine: { idle_minutes: 0 },
    config: `[notify]\ncommand = 'cat >> "$HOME/told"'\n`,
  });
  const { cli, firings, outcomes, status, processes, temporalId, backdate } = schedulesOf(project);
  const told = () => (existsSync(join(project.home, "told")) ? readFileSync(join(project.home, "told"), "utf8") : "");
  const ask = (address, command, name) =>
    temporal(project, address, "schedule", command, "--schedule-id", temporalId(name));

  const cron = ["schedule", "add", "monthly", "work.js", "--cron", "30 2 29 2 sun", "--json"];
  const monthly = (await project.spawn(cron, { env: { TZ: "Asia/Kolkata" } }).done).json;
  expect((await cli("add", "hourly", "work.js", "--every", "1h", "--json")).json.state).toBe("active");

  // The server dies with its database, and comes back with the schedules.
  const { server } = await project.engineStatus();
  for (const name of readdirSync(join(project.engineHome, "engine")))
    if (name.startsWith("temporal.db")) rmSync(join(project.engineHome, "engine", name));
  kill(server.pid);
  const serverNow = () => readJson(join(project.engineHome, "engine", "server.json"));
  await expect.poll(() => serverNow().pid !== server.pid && serverNow().isReady).toBe(true);
  const { address } = serverNow();
  const nextInTemporal = async () => Date.parse((await ask(address, "describe", "monthly")).info.futureActionTimes[0]);
  await expect.poll(nextInTemporal, { interval: 1000 }).toBe(Date.parse(monthly.nextAt));

  // The engine has no authentication, so its word alone starts no run.
  await ask(address, "trigger", "monthly");
  const workflows = async () => (await temporal(project, address, "workflow", "list")).map((one) => one.status);
  await expect.poll(workflows, { interval: 1000 }).toEqual(["WORKFLOW_EXECUTION_STATUS_COMPLETED"]);
  expect(project.runIds()).toEqual([]);
  await cli("remove", "monthly");

  const runId = (await cli("trigger", "hourly")).stdout.trim();
  await expect.poll(() => model.held.length).toBe(1);
  const { worker } = processes();
  expect((await project.cli("engine", "stop")).stderr).toContain("stepflow schedule resume hourly");
  expect([isAlive(worker), await project.engineStatus()]).toEqual([false, { server: null, host: null, workers: [] }]);
  backdate("hourly");
  expect(await status("hourly")).toMatchObject({ state: "interrupted", cause: expect.stringContaining("environment") });

  // Another command's environment is not the schedule's. A notice waits for a config that cannot be read.
  const config = readFileSync(join(project.home, ".stepcode/config.toml"), "utf8");
  project.writeHome({ ".stepcode/config.toml": `${config}oops\n` });
  await project.cli("engine", "start");
  const hostLog = () => readFileSync(join(project.engineHome, "host", "host.log"), "utf8");
  await expect.poll(hostLog).toContain("wait for the config");
  project.writeHome({ ".stepcode/config.toml": config });
  await expect.poll(told).toContain("The schedule hourly could not start its run");
  expect(outcomes("hourly")).toEqual(["delayed", "started"]);

  model.open();
  project.spawn(["schedule", "serve"]);
  await expect.poll(() => hasEnded(project, runId) && outcomes("hourly")[0]).toBe("resumed");
  const after = await status("hourly");
  expect([after.state, Date.parse(after.nextAt) > Date.now()]).toEqual(["active", true]);
  expect(firings("hourly").map(({ outcome }) => outcome)).toEqual(["resumed", "delayed", "started"]);
  expect([project.runIds(), project.model.prompts()]).toEqual([[runId], ["first", "second", "second"]]);
});
