import { spawn } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { unusedPort } from "../../support/machine.js";
import { matching } from "../../support/matching.js";
import { call, gate } from "../../support/model.js";
import { logOf, wordsFor } from "../../support/programs.js";
import { createProject, isAlive, kill } from "../../support/project.js";

const [PROGRAM, ...ARGS] = wordsFor("mcp-server");
const SERVER = `[mcp_servers.tickets]\ncommand = ${JSON.stringify(PROGRAM)}\nargs = ${JSON.stringify(ARGS)}\nenv = { GREETING = "hello" }\n`;
const SUM = { a: 1, b: 2 };

/** An agent calls the tools that its prompt names, in order, and answers with their results. */
const callingInOrder = ({ prompt, step, results }) => {
  const name = prompt.split(" ")[step];
  return name ? call(`mcp__tickets__${name}`, SUM) : JSON.stringify(results);
};
const agents = (...calls) => `return (await Promise.all([${calls.join(", ")}])).map((text) => JSON.parse(text));`;
const happened = (project) => logOf(project, "mcp").map(({ what }) => what);

test("agents share one server, get every page of its tools, and keep to trust, roles and rules", async () => {
  const project = await createProject({
    files: {
      ".stepcode/config.toml": `${SERVER}[mcp_servers.broken]\ncommand = "echo no token >&2; exit 1"\n[permissions]\ndeny = ["mcp__tickets__die"]`,
      ".claude/agents/adder.md": "---\nname: adder\ndescription: Adds\ntools: Read, mcp__tickets__add_up\n---\nAdd.",
    },
    respond: callingInOrder,
  });
  const untrusted = await project.run(agents(`agent("add_up")`));
  expect(untrusted.stderr).toContain("[mcp_servers] has no effect until you run `stepflow trust`");
  expect([untrusted.value, happened(project)]).toEqual([[matching(/You have no tool/)], []]);

  await project.cli("trust");
  const script = agents(
    `agent("add_up fail die drop_table variables")`,
    `agent("add_up variables", { agentType: "adder" })`,
  );
  const run = await project.run(script, "--on-approval", "deny");
  expect(run.value).toEqual([
    matching(
      "3",
      "Error: no such ticket",
      /^Denied: the rule/,
      /needs a person's approval.*destroy data/,
      "hello undefined",
    ),
    matching("3", /You have no tool.*Your tools: read_file, mcp__tickets__add_up\./),
  ]);
  expect(run.stderr).toMatch(/go without the tools mcp__broken__.*no token/);
  expect(happened(project).toSorted()).toEqual(["add.up", "add.up", "fail", "start", "variables"]);
  await expect.poll(() => isAlive(logOf(project, "mcp")[0].pid)).toBe(false);
});

test("a server that dies is started again, and a call that a crash cut off is not repeated", async () => {
  const project = await createProject({ config: SERVER, respond: callingInOrder });
  const { done } = project.start(agents(`agent("die add_up hang add_up")`));
  await expect.poll(() => happened(project)).toContain("hang");
  kill(project.workerPid());
  const { json, stderr } = await done;

  expect(json.value).toEqual([
    matching(/gave no answer.*outcome is unknown/, "3", /interrupted.*outcome is unknown/, "3"),
  ]);
  expect(stderr).toContain("cut off in a call of mcp__tickets__hang");
  expect(happened(project)).toEqual(["start", "die", "start", "add.up", "hang", "start", "add.up"]);
  await expect.poll(() => logOf(project, "mcp").filter(({ pid }) => isAlive(pid))).toEqual([]);
});

test("a server over HTTP gets its token, and is reached again after it has died", async () => {
  const port = await unusedPort();
  const restarted = gate();
  const project = await createProject({
    config: `[mcp_servers.tickets]\nurl = "http://127.0.0.1:${port}/mcp"\nbearer_token_env_var = "TICKETS_TOKEN"`,
    respond: async (turn) => (turn.step === 2 && (await restarted.opened), callingInOrder(turn)),
  });
  project.env.TICKETS_TOKEN = "letmein";
  const serve = async (times) => {
    const server = spawn(PROGRAM, [...ARGS, `${port}`], { env: { HOME: project.home }, stdio: "ignore" });
    onTestFinished(() => server.kill());
    await expect.poll(() => happened(project).filter((what) => what === "start").length).toBe(times);
  };
  await serve(1);
  const { done } = project.start(agents(`agent("add_up die add_up")`));
  await expect.poll(() => project.model.turns.length).toBe(3);
  await serve(2);
  restarted.open();

  expect((await done).json.value).toEqual([matching("3", /outcome is unknown/, "3")]);
  expect(happened(project)).toEqual(["start", "add.up", "die", "start", "add.up"]);
});
