import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createProject } from "../../support/project.js";

test("runs and show read the records, from any folder of the project, and leave other tools' folders alone", async () => {
  const project = await createProject({
    files: { ".stepcode/workflows/runs/foreign/result.json": "{}", "sub/file": "" },
  });
  const first = await project.run(
    `export const meta = { name: "First one" }; phase("Look"); return agent("hello", { label: "greeting" });`,
  );
  const second = await project.run(`throw new Error("no");`);
  const cli = (...args) => project.spawn(args, { cwd: join(project.dir, "sub") }).done;

  expect((await cli("runs", "--json")).json).toMatchObject([
    { runId: second.runId, name: "script", status: "failed" },
    { runId: first.runId, name: "First one", status: "completed" },
  ]);
  expect((await cli("show", "first", "--json")).json).toEqual(first.json);
  expect((await cli("show", "first")).stdout).toMatch(
    /completed +general +Look +110 tokens, price unknown +greeting\n\n<hello>\n$/,
  );
  expect((await cli("show", "first", "greeting")).stdout).toMatch(
    /Prompt\n {2}hello\n\nstep\/stand-in .*\n {2}<hello>/,
  );
  expect(await cli("show", "foreign")).toMatchObject({ code: 2, stderr: expect.stringContaining('no run "foreign"') });
  const untracked = execFileSync("git", ["status", "--short", "--untracked-files"], {
    cwd: project.dir,
    env: project.env,
    encoding: "utf8",
  });
  expect(untracked).not.toContain(first.runId);
});

test("a record of a later format is refused, and the other runs are still listed", async () => {
  const project = await createProject({
    files: { ".stepcode/workflows/runs/later/stepflow.json": '{"format": 99, "ended": {}}' },
  });
  expect(await project.cli("show", "later")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Upgrade stepflow"),
  });
  expect(await project.cli("runs", "--json")).toMatchObject({
    code: 0,
    json: [],
    stderr: expect.stringContaining("newer stepflow"),
  });
});

test.each([
  [["run"], /missing required argument/],
  [["run", "nothing"], /no script file or saved script "nothing". Saved: audit/],
  [["run", "audit", "--concurrency", "0"], /--concurrency must be a whole number from 1 to 64/],
  [["run", "audit", "--permissions", "all"], /read-only, ask, approve-for-me, full-access/],
  [["run", "audit", "--model", "gpt"], /Write it as provider\/id/],
  [["run", "audit", "--model", "openai/gpt"], /Set OPENAI_API_KEY/],
  [["run", "audit", "--args-file", "nowhere"], /Cannot read .*nowhere/],
  [["run", "audit", "--timeout", "10"], /--timeout must be a duration with its unit/],
  [["run", "audit", "--sarif", "."], /--sarif must name a file/],
  [["run", "audit", "--baseline", ".git/HEAD"], /HEAD is not valid JSON. Give a file that --sarif/],
  [["run", "audit", "--budget", ""], /--budget must be tokens.*single quotes/],
  [["resume", "last"], /There is no run/],
  [["resume"], /Name one run/],
  [["approve", "nothing"], /Nothing waits under the id/],
])("%j is bad usage", async (args, message) => {
  const project = await createProject();
  expect(await project.cli(...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  expect(project.runIds()).toEqual([]);
});

test("config: a misspelt key warns, another tool's table is ignored, and a bad value names its file, key and range", async () => {
  const project = await createProject({
    home: { ".stepcode/config.toml": "\uFEFFtheme = 1\r\n[agents]\r\nmax_active_subagent = 2\r\n[other]\r\na = 1\r\n" },
  });
  const run = await project.run("return 1;");
  expect(run.stderr.match(/Warning: .*/g)).toEqual([
    expect.stringMatching(/config.toml: agents.max_active_subagent is not a setting/),
  ]);
  project.write({ ".stepcode/config.toml": "[agents]\nmax_active_subagents = 65\n" });
  expect(await project.run("return 1;")).toMatchObject({
    code: 2,
    stderr: `Error: ${project.dir}/.stepcode/config.toml: agents.max_active_subagents must be a whole number from 1 to 64.\n`,
  });
  project.write({ ".stepcode/config.toml": "[agents]\nstall_threshold_secs = 280\n" });
  expect((await project.run("return 1;")).stderr).toMatch(/lost_threshold_secs must be at least 30 above/);
  project.write({ ".stepcode/config.toml": '[models]\ndefualt = "step/a"\n' });
  expect((await project.run("return 1;")).stderr).toMatch(/models.defualt is taken for an alias/);
});

test("escape codes in labels, logs and replies do not reach the terminal", async () => {
  const project = await createProject({ respond: () => "\u001b]0;title\u0007\u009b2J" });
  const run = await project.run(
    `const text = await agent("a", { label: "\\x1b[31mred" }); log(text); phase(text); return text;`,
  );
  expect(run.value).toBe("\u001b]0;title\u0007\u009b2J");
  const shown = [run, await project.cli("show", "last"), await project.cli("show", "last", "")];
  expect(shown.map(({ stdout, stderr }) => stdout + stderr).join("")).not.toMatch(/[^\P{Cc}\n]/u);
});
