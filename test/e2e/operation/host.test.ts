import { lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { listProcesses } from "../../../project/system/processes.js";
import { call, holding } from "../../support/model.js";
import { createProject, isAlive, kill, scratchFolder } from "../../support/project.js";

const hostOf = async (project) => (await project.engineStatus()).host?.pid;
const childrenOf = (pid) => listProcesses().flatMap((one) => (one.parent === pid ? [one.pid] : []));

function recordOf(home) {
  const name = readdirSync(join(home, "host")).find((one) => one.endsWith(".json"));
  return JSON.parse(readFileSync(join(home, "host", name), "utf8"));
}

test("a run keeps its own environment, whichever shell steers it and whichever process dies", async () => {
  const project = await createProject({ ownHost: {} });
  const deploy = `await job('echo $TARGET $ONLY_PROD $(umask) >> deployed');`;
  project.write({ "script.js": `for (const step of "1234") { await ask("Step " + step); ${deploy} }` });
  const inProd = (...args) => project.spawn(args, { env: { TARGET: "prod", ONLY_PROD: "leaked" } }).done;
  const answer = async (count) => {
    const { stderr } = await inProd("answer", (await project.inbox())[0].id, "yes");
    if (count)
      await expect.poll(() => project.has("deployed") && project.read("deployed").split("\n")).toHaveLength(count + 1);
    return stderr;
  };
  // The host and its spare are started by the other shell.
  await inProd("engine", "start");
  const staging = { env: { TARGET: "staging-secret" }, under: ["sh", "-c", 'umask 027; exec "$@"', "sh"] };
  await project.spawn(["run", "script.js", "--detach"], staging).done;
  await answer(1);

  kill(project.workerPid());
  await answer(2);

  const [host, worker] = [await hostOf(project), project.workerPid()];
  kill(host);
  await expect.poll(async () => (await hostOf(project)) ?? host).not.toBe(host);
  // The new host passes a message on only once the worker has registered with it.
  await expect
    .poll(() => readFileSync("/proc/net/unix", "utf8").split(recordOf(project.engineHome).socket))
    .toHaveLength(3);
  expect(project.workerPid()).toBe(worker);
  kill(worker);
  await answer(3);
  expect(project.read("deployed")).toBe("staging-secret 0027\n".repeat(3));

  await project.inbox();
  await project.crash();
  expect(await answer()).toContain("interrupted, so this takes effect with: stepflow resume");
  expect(await inProd("attach", "last")).toMatchObject({ code: 1, stderr: expect.stringContaining("environment") });
  expect(project.read("deployed")).not.toContain("prod");
  expect((await project.spawn(["resume", "last"], staging).done).code).toBe(0);
  expect(project.read("deployed")).toBe("staging-secret 0027\n".repeat(4));

  const files = [project.engineHome, join(project.dir, ".stepcode")]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => lstatSync(path).isFile() && !path.includes("/contents/"));
  expect(files.filter((path) => readFileSync(path).includes("staging-secret"))).toEqual([]);
});

test("the command that started a run revives it when the host has died too", async () => {
  const hold = holding(() => true);
  const project = await createProject({ respond: hold.respond, ownHost: {} });
  const { done } = project.start(`return agent("slow");`);
  await expect.poll(() => hold.held.length).toBe(1);
  await project.crash();
  hold.open();
  expect((await done).json.value).toBe("<slow>");
});

test.each([
  ["its home", ""],
  ["a home whose path is too long for a socket", "long".repeat(25)],
])("the host's socket is private, a run takes its spare, and `engine stop` ends both: %s", async (_, subfolder) => {
  const project = await createProject({ ownHost: {} });
  const settings = readFileSync(join(project.engineHome, "temporal.yaml"));
  const home = join(scratchFolder({ [join(subfolder, "temporal.yaml")]: settings }), subfolder);
  project.env.STEPFLOW_HOME = home;
  const { host } = (await project.cli("engine", "start", "--json")).json;
  const { socket } = recordOf(home);
  expect([socket, dirname(socket)].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0]);

  const [spare] = childrenOf(host.pid);
  expect((await project.run(`return (await job("ps -o ppid= -p $PPID")).output.trim();`)).value).toBe(`${spare}`);
  await expect.poll(() => childrenOf(host.pid).filter((pid) => pid !== spare)).toHaveLength(1);
  const processes = [host.pid, ...childrenOf(host.pid)];
  expect((await project.cli("engine", "stop", "--json")).json).toEqual({ server: null, host: null, workers: [] });
  await expect.poll(() => processes.filter(isAlive)).toEqual([]);
});

test("a frozen host is replaced, and an idle one leaves with its spare", async () => {
  const project = await createProject({ ownHost: { embedded: { idle_minutes: 0.05 } } });
  const { host: frozen } = (await project.cli("engine", "start", "--json")).json;
  process.kill(frozen.pid, "SIGSTOP");
  expect((await project.run("return 1;")).value).toBe(1);
  expect(isAlive(frozen.pid)).toBe(false);
  const { pid } = recordOf(project.engineHome);
  await expect.poll(() => childrenOf(pid)).toHaveLength(1);
  const processes = [pid, ...childrenOf(pid)];
  await expect.poll(() => processes.filter(isAlive)).toEqual([]);
});

test("a worker that keeps dying is given up, and the run says so", async () => {
  const project = await createProject({
    ownHost: {},
    files: { "die.cjs": `if (process.argv[1].endsWith("worker/main.js")) process.exit(1);` },
  });
  project.env.NODE_OPTIONS = "--require ./die.cjs";
  expect(await project.run("return 1;")).toMatchObject({
    code: 1,
    status: "interrupted",
    stderr: expect.stringContaining("Its worker keeps dying"),
  });
  // The relative path itself is no obstacle.
  project.write({ "die.cjs": "" });
  expect((await project.resume()).value).toBe(1);
});

test("a second run that may write in the same checkout names the first, and their edits to one file all stay", async () => {
  const lines = (word) => Array.from({ length: 20 }, (_, n) => `${word} ${n};\n`).join("");
  const hold = holding(
    ({ step }) => step === 0,
    ({ step, prompt }) =>
      step > 0
        ? "Done."
        : call("edit_file", { path: "shared.txt", search: `old ${prompt};`, replace: `new ${prompt};` }),
  );
  const project = await createProject({ respond: hold.respond, files: { "shared.txt": lines("old") } });
  const script = "await parallel(Array.from({ length: 10 }, (_, n) => agent(String(args + n))));";
  const first = project.start(script, "--args", "0", "--concurrency", "10");
  await expect.poll(() => hold.held.length).toBe(10);
  const [runId] = project.runIds();
  expect((await project.run(script, "--args", "0", "--rehearse")).stderr).not.toContain(runId);
  const second = project.start(script, "--args", "10", "--concurrency", "10");
  await expect.poll(() => hold.held.length).toBe(20);
  hold.open();
  expect((await second.done).stderr).toContain(`${runId} is still running in this checkout`);
  expect((await first.done).stderr).not.toContain("still running");
  expect(project.read("shared.txt")).toBe(lines("new"));
});
