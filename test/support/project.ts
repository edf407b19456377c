import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, inject, onTestFinished } from "vitest";
import { SigningCodec } from "../../engine/codec.js";
import { RunFolder } from "../../project/records/run-folder.js";
import { readLines } from "../../project/system/json-lines.js";
import { stateAfter } from "../../protocol/sessions/reducer.js";
import { isIdle } from "../../protocol/sessions/state.js";
import { CLI, cleanEnvironment, writeEngineSettings, writeFiles } from "./machine.js";
import { startModel } from "./model.js";

export function scratchFolder(files = {}) {
  const folder = mkdtempSync(join(inject("suite").scratch, "case-"));
  writeFiles(folder, files);
  return folder;
}

export function danglingLinks(folder) {
  return readdirSync(folder, { recursive: true }).filter((name) => !existsSync(join(folder, name)));
}

export function kill(...pids) {
  for (const pid of pids) process.kill(pid, "SIGKILL");
}

export function isAlive(pid) {
  try {
    return !execFileSync("ps", ["-o", "state=", "-p", String(pid)], { encoding: "utf8" }).startsWith("Z");
  } catch {
    return false;
  }
}

/**
 * A git repository with a home folder and a loopback model of its own, and the built CLI to drive it with. It uses the
 * suite's engine, unless `engine` gives settings for one that the test may kill. With `ownHost`, only the server is the
 * suite's, and any keys of `ownHost` go into temporal.yaml. `config` is the user's config.toml, or makes it from the model.
 */
export async function createProject({
  files = {},
  home: homeFiles = {},
  respond,
  rewrite,
  intercept,
  engine,
  ownHost,
  config,
} = {}) {
  const { program, sharedHome, sharedServer } = inject("suite");
  const dir = join(scratchFolder(), "my project");
  const model = await startModel(respond, { rewrite, intercept });
  const toml = typeof config === "function" ? config(model) : config;
  const home = scratchFolder({ ...homeFiles, ...(toml && { ".stepcode/config.toml": toml }) });
  writeFiles(dir, files);
  const engineHome = engine || ownHost ? join(home, ".stepcode/stepflow") : sharedHome;
  if (engine) await writeEngineSettings(engineHome, { binary: program, ...engine });
  if (ownHost)
    writeFiles(engineHome, { "temporal.yaml": JSON.stringify({ address: sharedServer.address, ...ownHost }) });
  const env = cleanEnvironment({
    HOME: home,
    STEPFLOW_HOME: engineHome,
    STEPFLOW_CACHE_DIR: join(home, "cache"),
    ...model.env,
  });
  const git = (...args) => execFileSync("git", args, { cwd: dir, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  git("init", "--quiet");
  const runs = join(dir, ".stepcode/workflows/runs");
  const sessions = join(dir, ".stepcode/workflows/sessions");
  const children = [];

  const project = {
    dir,
    home,
    engineHome,
    env,
    model,
    git,
    commit() {
      git("add", "--all");
      git("-c", "user.name=test", "-c", "user.email=test@example.test", "commit", "--quiet", "-m", "Files");
    },
    write: (more) => writeFiles(dir, more),
    writeHome: (more) => writeFiles(home, more),
    read: (name) => readFileSync(join(dir, name), "utf8"),
    has: (name) => existsSync(join(dir, name)),
    record: (runId, ...names) => join(runs, runId, ...names),
    runIds: () => (existsSync(runs) ? readdirSync(runs) : []),
    sessionIds: () => (existsSync(sessions) ? readdirSync(sessions) : []),
    sessionEvents: () => project.sessionIds().flatMap((id) => readLines(join(sessions, id, "events.jsonl")).entries),

    /** Starts the CLI, `under` another command if one is given. `done` gives its exit code and output, with `json` if it printed any. */
    spawn(args, { cwd = dir, env: extra, under = [], cli = CLI } = {}) {
      const [command, ...words] = [...under, process.execPath, cli, ...args];
      const child = spawn(command, words, { cwd, env: { ...env, ...extra } });
      children.push(child);
      const output = { stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"]) {
        child[name].setEncoding("utf8").on("data", (chunk) => {
          output[name] += chunk;
        });
      }
      const done = once(child, "close").then(([code]) => {
        const json = args.includes("--json") && output.stdout ? JSON.parse(output.stdout) : undefined;
        return { code, ...output, json };
      });
      return { child, output, done };
    },
    cli: (...args) => project.spawn(args).done,

    start(source, ...flags) {
      project.write({ "script.js": source });
      return project.spawn(["run", "script.js", "--json", ...flags]);
    },
    /** Runs a script to its end. The report's fields come beside the exit code and output. */
    run: (source, ...flags) => project.start(source, ...flags).done.then((ended) => ({ ...ended, ...ended.json })),
    resume: (...flags) => project.turn("resume", "last", ...flags),
    /** Runs a command that reports, with nothing piped in. */
    turn(...args) {
      const { child, done } = project.spawn([...args, "--json"]);
      child.stdin.end();
      return done.then((ended) => ({ ...ended, ...ended.json }));
    },

    /** Waits until this many items of the project's own are in the inbox. */
    async inbox(count = 1) {
      let items;
      const read = async () => {
        items = (await project.cli("inbox", "--json")).json.filter(({ runId }) => project.runIds().includes(runId));
        return items.length;
      };
      // The records are watched first, since each look through the CLI costs a process.
      await expect.poll(() => project.events().some(({ type }) => type === "inbox")).toBe(true);
      await expect.poll(read, { interval: 500 }).toBe(count);
      return items;
    },
    events: () => project.runIds().flatMap((runId) => readLines(project.record(runId, "events.jsonl")).entries),
    /** Waits for the end of a run that no CLI follows, and gives its report. */
    async ended() {
      await expect.poll(() => project.events().at(-1)?.type).toBe("run.ended");
      await expect.poll(() => project.workerPid()).toBeUndefined();
      return (await project.cli("show", "last", "--json")).json;
    },
    /** Kills the host and its workers, and with `isTotal` the server too, so that nothing revives a run. */
    async crash({ isTotal } = {}) {
      expect(env.STEPFLOW_HOME, "Other tests need the suite's host").not.toBe(sharedHome);
      const { host, workers, server } = await project.engineStatus();
      const pids = [host, ...workers, ...(isTotal ? [server] : [])].map(({ pid }) => pid);
      kill(...pids);
      await expect.poll(() => pids.filter(isAlive), { interval: 20 }).toEqual([]);
    },
    codec: (key = readFileSync(join(env.STEPFLOW_HOME, "signing.key"), "utf8").trim()) =>
      new SigningCodec(key, () => project.record(project.runIds()[0], "payloads")),
    engineStatus: async () => (await project.cli("engine", "status", "--json")).json,
    /** What Temporal's own CLI says of the project's run. */
    async temporal(command, id = project.runIds()[0], ...flags) {
      const args = [
        "workflow",
        command,
        "--address",
        sharedServer.address,
        "--workflow-id",
        id,
        ...flags,
        "--output",
        "json",
      ];
      return JSON.parse((await promisify(execFile)(program, args, { env, maxBuffer: 1e8 })).stdout);
    },
    /** From the run's lock, since each look through the CLI costs a process. */
    workerPid: (ids = project.runIds()) =>
      ids.map((id) => new RunFolder(join(id.startsWith("session-") ? sessions : runs, id)).worker()?.pid).find(Boolean),
  };

  onTestFinished(async () => {
    for (const child of children) child.kill("SIGKILL");
    for (const id of project.sessionIds()) {
      if (!isIdle(stateAfter(readLines(join(sessions, id, "events.jsonl")).entries))) await project.cli("stop", id);
    }
    for (const runId of project.runIds()) {
      const manifest = project.record(runId, "stepflow.json");
      if (existsSync(manifest) && !readFileSync(manifest, "utf8").includes('"ended"')) await project.cli("stop", runId);
    }
    // The suite's own stop does not reach the workers of another home.
    if (env.STEPFLOW_HOME !== sharedHome) await project.cli("engine", "stop");
  });
  return project;
}
