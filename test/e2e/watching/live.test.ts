import { test as anywhere, expect } from "vitest";
import { call, echo, failingOn, holding } from "../../support/model.js";
import { createProject } from "../../support/project.js";
import { HAS_TERMINALS, openTerminal } from "../../support/terminal.js";

const test = anywhere.runIf(HAS_TERMINALS);
const [DOWN, ESCAPE] = ["\x1b[B", "\x1b"];
const [SHOW_CURSOR, HIDE_CURSOR] = ["\x1b[?25h", "\x1b[?25l"];

const SCRIPT = `export const meta = { phases: [{ title: "Work" }, { title: "Choose" }] };
phase("Work");
log("two \\x1b[31m lines");
const work = await parallel([agent("tool", { label: "builder \\x1b]0;owned\\x07" }), agent("stuck"), agent("flaky"), job("rm -r a")]);
phase("Choose");
return [...work.slice(0, 3), await ask("Which?", { choices: ["left", "right"] })];`;

test("the live view shows the tree, and its keys answer, open, skip, retry, detach and pause", async () => {
  const build = call("run_command", { command: "until [ -e go ]; do sleep 0.1; done" });
  const hold = holding(
    ({ prompt }) => prompt === "stuck",
    (turn) => (turn.prompt === "tool" && turn.step === 0 ? build : failingOn("flaky")(turn)),
  );
  const project = await createProject({ files: { "script.js": SCRIPT, "a/file": "" }, respond: hold.respond });
  const view = openTerminal(project, ["run", "script.js"], { cols: 120 });
  await view.answer(/│ run: rm -r a/, "y");
  await view.shows(
    /2\/4 done · 2 working · 110 tokens.*\n.* Work +━+─+ 2\/4 1 failed +110 .*\n.* builder \\u001b]0;owned.* run_command until .* 110 .*\n.* stuck +thinking .*\n +✗ flaky .*no can do.*\n +○ Choose/,
  );
  expect(view.bytes).not.toContain("\x1b]0;owned");
  expect(view.bytes).toContain("\x1b[32m");

  view.press(`${DOWN}\r`);
  await view.shows(/general · working · 110 tokens[^]*Prompt\n {2}tool\n[^]*> run_command/);
  view.press(ESCAPE);
  await view.loses(/Prompt/);
  view.press(`${DOWN}sy`);
  await view.shows(/✗ stuck +It was skipped/);
  project.model.respond = echo;
  view.press(`${DOWN}ry`);
  await view.shows(/✓ flaky +completed/);
  view.resize(60);
  await view.shows(/^.{0,59}\n.* Work .{0,50}\n.* builder.{0,46}\n/m);
  view.press("d");
  expect(await view.exited).toBe(0);
  await view.shows("stepflow attach");

  const again = openTerminal(project, ["attach", "last"], { env: { NO_COLOR: "1" } });
  await again.shows(/run_command until/);
  project.write({ go: "" });
  await again.shows(/│ Which\?/);
  again.press(ESCAPE);
  await again.shows(/1 waiting for you/);
  again.press("p");
  expect(await again.exited).toBe(4);
  expect(again.bytes).not.toMatch(/\p{Cc}\[3\dm/u);
  expect(again.text()).toMatch(/paused[^]*- stuck \[\w+\]: It was skipped[^]*Work +3 +1 +330 tokens/);

  const last = openTerminal(project, ["resume", "last"]);
  await last.answer(/│ Which\?/, "2");
  expect(await last.exited).toBe(3);
  expect((await project.cli("show", "last", "--json")).json.value).toEqual(["<tool>", null, "<flaky>", "right"]);
});

test("a closed terminal leaves the run at work, and SIGTERM pauses it and gives the terminal back", async () => {
  const project = await createProject({ files: { "script.js": 'return ask("Go?");' } });
  const closed = openTerminal(project, ["run", "script.js"]);
  await closed.shows(/│ Go\?/);
  process.kill(closed.pid(), "SIGHUP");
  await closed.exited;
  expect((await project.cli("runs", "--json")).json).toMatchObject([{ status: "waiting" }]);

  const view = openTerminal(project, ["resume", "last"]);
  await view.shows(/│ Go\?/);
  process.kill(view.pid(), "SIGTERM");
  expect(await view.exited).toBe(4);
  expect(view.text()).toMatch(/: paused\.[^]*stepflow resume/);
  expect(view.bytes.lastIndexOf(SHOW_CURSOR)).toBeGreaterThan(view.bytes.lastIndexOf(HIDE_CURSOR));
});
