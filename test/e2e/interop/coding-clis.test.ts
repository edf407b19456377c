import { expect, test } from "vitest";
import { call, echo, holding, httpError } from "../../support/model.js";
import { cliConfig, logOf } from "../../support/programs.js";
import { createProject, isAlive, kill } from "../../support/project.js";

const ON_CLI = ["--model", "acp/mine"];
const note = (word) => call("run_command", { command: `echo ${word} >> steps; echo noted ${word}` });
const asked = (project) => logOf(project, "cli").map(({ what }) => what);

test("after a crash of the worker, a CLI that can only load its session does so, and nothing is counted twice", async () => {
  const hold = holding(
    ({ step }) => step === 1,
    ({ step }) => (step === 0 ? note("one") : "Done."),
  );
  const project = await createProject({ config: cliConfig("load"), respond: hold.respond });
  const { done } = project.start(`return agent("Take notes");`, ...ON_CLI);
  await expect.poll(() => hold.held.length).toBe(1);
  kill(project.workerPid());
  await expect.poll(() => hold.held.length).toBe(2);
  hold.open();

  expect((await done).json).toMatchObject({ status: "completed", value: "Done.", usage: { costUsd: 0.02 } });
  const start = "initialize, with the key undefined";
  expect(asked(project)).toEqual([start, "session/new", "allow_once", start, "session/load"]);
  expect(hold.held[1].message).toMatch(/^Your turn was interrupted/);
  expect(logOf(project, "cli").filter(({ pid }) => isAlive(pid))).toEqual([]);
});

test("a CLI that dies and cannot continue a session starts that one agent again, and the run says so", async () => {
  const respond = ({ prompt, step }) =>
    prompt.includes("Be first") ? "First." : prompt.includes("noted one") || step > 0 ? "Done." : note("one");
  const hold = holding(({ step }) => step === 1, respond);
  const project = await createProject({ config: cliConfig("none"), respond: hold.respond });
  const { done } = project.start(`return [await agent("Be first"), await agent("Take notes")];`, ...ON_CLI);
  await expect.poll(() => hold.held.length).toBe(1);
  kill(logOf(project, "cli").at(-1).pid);
  const { json, stderr } = await done;

  expect(json).toMatchObject({ status: "completed", value: ["First.", "Done."] });
  expect(stderr).toMatch(/"Take notes" starts again.* offers neither session\/resume nor session\/load/);
  expect(project.read("steps")).toBe("one\n");
  expect(project.model.prompts().filter((prompt) => prompt.includes("Be first"))).toHaveLength(1);
});

test("a CLI that is unknown, missing or logged out is named with the fix, and stop ends one at work", async () => {
  const project = await createProject({ config: cliConfig(), respond: () => httpError(401, "who are you") });
  const script = `return agent("Work");`;
  expect(await project.run(script, "--model", "acp/nosuch")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Use one of claude, codex, gemini, opencode"),
  });
  project.writeHome({ ".stepcode/config.toml": `${cliConfig()}[acp.gone]\ncommand = "no-such-program"` });
  const missing = await project.run(script, "--model", "acp/gone");
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringMatching(/no-such-program.*\[acp\.gone\]/) });
  const loggedOut = await project.resume(...ON_CLI);
  expect(loggedOut).toMatchObject({ code: 4, stderr: expect.stringContaining("Log in with the CLI itself") });

  const hold = holding(() => true, echo);
  project.model.respond = hold.respond;
  await project.resume("--detach");
  await expect.poll(() => hold.held.length).toBe(1);
  await project.cli("stop", "last");
  expect(logOf(project, "cli").filter(({ pid }) => isAlive(pid))).toEqual([]);
});

test("an error that a CLI gives as its reply is no success", async () => {
  const project = await createProject({ config: cliConfig(), respond: () => "Fail as Codex does" });
  expect(await project.run(`return agent("Work");`, ...ON_CLI)).toMatchObject({
    status: "failed",
    value: null,
    failures: [{ error: "acp/mine answered: Fail as Codex does." }],
    stderr: expect.stringContaining("Warning: acp/mine: An unknown model"),
  });
});
