// A scratch project with a home folder and an engine of its own, in which no real key or cluster can be reached.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { findProgram } from "../../dist/engine/embedded/program.js";
import { freePort } from "../../dist/engine/ports.js";
import { loadEngineSettings } from "../../dist/engine/settings.js";
import { listFolder, readJson } from "../../dist/project/system/files.js";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** `files` go into the project, and `variables` into the environment of all that runs there. */
export async function createSite(files, variables, parent = tmpdir()) {
  const root = realpathSync(mkdtempSync(join(parent, "stepflow-bench-")));
  const [dir, engineHome] = [join(root, "project"), join(root, "stepflow")];
  const env = { PATH: process.env.PATH, HOME: root, STEPFLOW_HOME: engineHome, ...variables };
  const binary = await findProgram(loadEngineSettings().settings.embedded, ({ kind, text: notice }) => {
    if (kind === "info") console.error(notice);
  });
  const embedded = { binary, port: await freePort(0), ui_port: await freePort(0) };
  mkdirSync(engineHome);
  writeFileSync(join(engineHome, "temporal.yaml"), JSON.stringify({ embedded }));
  execFileSync("git", ["init", "--quiet", dir], { env });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);

  const site = {
    root,
    dir,
    engineHome,
    /** Starts Node. `done` gives its exit code and output. */
    node(args, extra) {
      const child = spawn(process.execPath, args, { cwd: dir, env: { ...env, ...extra }, stdio: "pipe" });
      const done = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
      return { child, done: done.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
    },
    stepflow: (...args) => site.node([CLI, ...args]).done,
    /** The record of the latest host, which may have died. */
    host() {
      const name = listFolder(join(engineHome, "host")).find((one) => one.endsWith(".json"));
      return name && readJson(join(engineHome, "host", name));
    },
    /** Copies the project to where it outlasts the site. */
    keep(folder) {
      const copy = join(folder, basename(root));
      cpSync(dir, copy, { recursive: true, verbatimSymlinks: true });
      return copy;
    },
    async close() {
      await site.stepflow("engine", "stop");
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  return site;
}
