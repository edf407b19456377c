// Plays the workflow of docs/ci.md: its commands are run as they are, and its actions are imitated.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, inject, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { CLI, cleanEnvironment, ROOT } from "../../support/machine.js";
import { answer, call, holding } from "../../support/model.js";
import { createProject, scratchFolder } from "../../support/project.js";
import { readSarif } from "../../support/sarif.js";

const { steps } = parse(/```yaml\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/ci.md"), "utf8"))[1]).jobs.stepflow;

const files = {
  "package.json": '{ "scripts": { "test": "node test/sum.test.js" } }',
  "package-lock.json": '{ "lockfileVersion": 3, "packages": { "": {} } }',
  ".gitignore": "node_modules\n",
  "sum.js": "exports.sum = (a, b = 0) => a + b;\n",
  "test/sum.test.js": 'require("assert").equal(require("../sum.js").sum(1, 2), 3);\n',
};
const TITLE = "No default, 100%\n::add-mask::x ##[error]y <img src=x>";

function respond({ prompt, step }) {
  if (step === 0) return call("read_file", { path: "sum.js" });
  const place = { path: "sum.js", line: 9, severity: "high" };
  if (prompt.startsWith("Audit"))
    return answer({ findings: [{ ...place, scenario: "One argument", risk: "", quote: "b = 0", mutation: "b" }] });
  const content = 'require("assert").equal(require("./sum.js").sum(1), 1, "not one");';
  const reproduction = { path: "one.js", content, command: "node one.js", failsWith: "not one", fix: "" };
  return answer({ findings: [{ ...place, problem: TITLE, scenario: TITLE, quote: "a + b", reproduction }] });
}

/** Runs one job in a fresh clone and a fresh home. `caches` lasts from job to job. */
async function runJob(project, caches, { event, runId, attempt = 1, whileRunning }) {
  const home = scratchFolder({
    ".stepcode/stepflow/temporal.yaml": JSON.stringify({ address: inject("suite").sharedServer.address }),
    summary: "",
    output: "",
  });
  const cwd = join(scratchFolder(), "clone");
  const github = { GITHUB_ACTIONS: "true", GITHUB_EVENT_NAME: event, GITHUB_BASE_REF: "base" };
  const paths = { GITHUB_STEP_SUMMARY: join(home, "summary"), GITHUB_OUTPUT: join(home, "output") };
  const env = cleanEnvironment({
    HOME: home,
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
    ...project.model.env,
    ...github,
    ...paths,
  });
  const stop = () => execFileSync(process.execPath, [CLI, "engine", "stop"], { env, stdio: "ignore" });
  onTestFinished(stop);
  const job = { log: "" };
  const fill = (template) =>
    template.replace("${{ github.run_id }}", runId).replace("${{ github.run_attempt }}", attempt);
  for (const { uses = "", with: inputs, run, name } of steps) {
    const path = inputs?.path?.startsWith("~") ? join(home, inputs.path.slice(1)) : join(cwd, inputs?.path ?? "");
    if (uses.includes("checkout")) {
      project.git("clone", "--quiet", "--branch", event === "schedule" ? "base" : "change", project.dir, cwd);
    } else if (uses.includes("cache/restore")) {
      const saved = [...caches].findLast(([key]) => key.startsWith(fill(inputs["restore-keys"])));
      if (saved) cpSync(saved[1], path, { recursive: true });
    } else if (uses.includes("cache/save") && existsSync(path)) {
      caches.set(fill(inputs.key), join(scratchFolder(), "cache"));
      cpSync(path, caches.get(fill(inputs.key)), { recursive: true });
    } else if (uses.includes("upload-sarif") && readFileSync(paths.GITHUB_OUTPUT, "utf8").includes("complete=true")) {
      job.uploaded = readSarif(readFileSync(join(cwd, inputs.sarif_file), "utf8"));
    } else if (run) {
      const child = spawn("bash", ["-e", "-c", run], { cwd, env });
      const ended = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
      if (name === "Review or audit") await whileRunning?.(child, cwd);
      const [[code], ...output] = await ended;
      job.log += output.join("\n");
      job.code ||= code;
      if (run !== "npm ci") continue;
      mkdirSync(join(cwd, "node_modules/.bin"), { recursive: true });
      symlinkSync(CLI, join(cwd, "node_modules/.bin/stepflow"));
    }
  }
  stop();
  return { ...job, summary: readFileSync(paths.GITHUB_STEP_SUMMARY, "utf8") };
}

async function origin(reply) {
  const project = await createProject({ files, respond: reply });
  project.git("checkout", "--quiet", "-b", "base");
  project.commit();
  project.git("checkout", "--quiet", "-b", "change");
  project.write({ "sum.js": "exports.sum = (a, b) => a + b;\n" });
  project.commit();
  return project;
}

test("a review that SIGTERM pauses goes on in the next job, pays for nothing twice, and fails the gate", async () => {
  const model = holding(({ step }) => step === 0, respond);
  const [project, caches] = [await origin(model.respond), new Map()];
  async function whileRunning(child, cwd) {
    await expect.poll(() => model.held).toHaveLength(1);
    child.kill("SIGTERM");
    const status = () =>
      JSON.parse(execFileSync(process.execPath, [CLI, "runs", "--json"], { cwd, env: project.env }))[0].status;
    await expect.poll(status).toBe("paused");
    model.open();
  }
  const first = await runJob(project, caches, { event: "pull_request", runId: 1, whileRunning });
  expect(first).toMatchObject({ code: 4, log: expect.stringMatching(/: paused\..*The gate does not pass/s) });
  expect([first.uploaded, project.model.turns.length]).toEqual([undefined, 1]);

  const second = await runJob(project, caches, { event: "pull_request", runId: 1, attempt: 2 });
  expect([second.code, project.model.turns.map(({ step }) => step)]).toEqual([5, [0, 1]]);
  expect(second.log).not.toMatch(/started +try the tests/);
  expect(second.uploaded.results).toMatchObject([{ level: "error", properties: { stepflow: { status: "proved" } } }]);
  expect(second.log.match(/^\s*::.*|##\[/gm)).toEqual([
    expect.stringMatching(
      /^::error file=sum.js,line=1,endLine=1,title=No default%2C 100%25 %3A%3Aadd-mask.*::No default, 100%25%0A/,
    ),
  ]);
  expect(second.summary).toMatch(/^## stepflow review: completed.*The gate fails.*<details>.*not one/s);
  expect(second.summary).not.toContain("<img");
});

test("the second nightly audit pays nothing, and passes because its gap is known", async () => {
  const [project, caches] = [await origin(respond), new Map()];
  const first = await runJob(project, caches, { event: "schedule", runId: 1 });
  const second = await runJob(project, caches, { event: "schedule", runId: 2 });
  expect([first.code, second.code, project.model.turns.length]).toEqual([5, 0, 2]);
  expect(second.uploaded.results).toMatchObject([{ baselineState: "unchanged" }]);
  expect(second.log).not.toMatch(/^::/m);
});
