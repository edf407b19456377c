import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { inject, onTestFinished } from "vitest";
import { CLI, cleanEnvironment, writeEngineSettings, writeFiles } from "./machine.js";
import { startModel } from "./model.js";

export function scratchFolder(files = {}) {
  const folder = mkdtempSync(join(inject("suite").scratch, "case-"));
  writeFiles(folder, files);
  return folder;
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
 * suite's engine, unless `engine` gives settings for one that the test may kill.
 */
export async function createProject({ files = {}, home: homeFiles = {}, respond, rewrite, engine } = {}) {
  const { program, sharedHome } = inject("suite");
  const dir = join(scratchFolder(), "my project");
  const home = scratchFolder(homeFiles);
  writeFiles(dir, files);
  const model = await startModel(respond, { rewrite });
  const engineHome = engine ? join(home, ".stepcode/stepflow") : sharedHome;
  if (engine) await writeEngineSettings(engineHome, { binary: program, ...engine });
  const env = cleanEnvironment({ HOME: home, STEPFLOW_HOME: engineHome, ...model.env });
  execFileSync("git", ["init", "--quiet"], { cwd: dir, env });
  const runs = join(dir, ".stepcode/workflows/runs");
  const children = [];

  const project = {
    dir,
    home,
    engineHome,
    env,
    model,
    write: (more) => writeFiles(dir, more),
    writeHome: (more) => writeFiles(home, more),
    read: (name) => readFileSync(join(dir, name), "utf8"),
    has: (name) => existsSync(join(dir, name)),
    record: (runId, ...names) => join(runs, runId, ...names),
    runIds: () => (existsSync(runs) ? readdirSync(runs) : []),

    /** Starts the CLI. `done` gives its exit code and output, with `json` if it printed any. */
    spawn(args, { cwd = dir, env: extra } = {}) {
      const child = spawn(process.execPath, [CLI, ...args], { cwd, env: { ...env, ...extra } });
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
    resume: (...flags) =>
      project.cli("resume", "last", "--json", ...flags).then((ended) => ({ ...ended, ...ended.json })),

    engineStatus: async () => (await project.cli("engine", "status", "--json")).json,
    /** What Temporal's own CLI says of the project's run. */
    async temporal(command) {
      const { server } = await project.engineStatus();
      const args = [
        "workflow",
        command,
        "--address",
        server.address,
        "--workflow-id",
        project.runIds()[0],
        "--output",
        "json",
      ];
      return JSON.parse((await promisify(execFile)(program, args, { env, maxBuffer: 1e8 })).stdout);
    },
    async workerPid() {
      const { workers } = await project.engineStatus();
      return workers.find(({ runId }) => project.runIds().includes(runId))?.pid;
    },
  };

  onTestFinished(async () => {
    for (const child of children) child.kill("SIGKILL");
    for (const runId of project.runIds()) {
      const manifest = project.record(runId, "stepflow.json");
      if (existsSync(manifest) && !readFileSync(manifest, "utf8").includes('"ended"')) await project.cli("stop", runId);
    }
    if (engine) await project.cli("engine", "stop");
  });
  return project;
}
