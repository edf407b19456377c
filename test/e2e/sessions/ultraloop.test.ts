import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { childTurns, mainAgent, mainTurns, toolResults } from "../../support/conversation.js";
import { matching } from "../../support/matching.js";
import { call, echo, failingOn, holding } from "../../support/model.js";
import { createProject, kill } from "../../support/project.js";

const SCRIPT = `export const meta = { name: "survey" };
phase("Look");
return pipeline(args.modules, (name) => agent("first " + name), (found) => agent("second " + found));`;
const survey = call("workflow", { script: SCRIPT, args: { modules: ["a", "b"] } });
const RESULT = '["<second <first a>>","<second <first b>>"]';
const prompts = (project) =>
  childTurns(project)
    .map(({ prompt }) => prompt)
    .sort();

test("ultraloop has the model write a script, runs it as a child workflow, and gives the main agent its result", async () => {
  const broken = call("workflow", { script: "const a = 1;\nreturn agent(;" });
  const [list, unfit] = [call("workflow", { list: true }), call("workflow", { name: "fix", args: { comand: "a" } })];
  const project = await createProject({ respond: mainAgent({ Audit: [list, unfit, broken, survey] }, echo) });
  const turn = await project.turn("ultraloop", "Audit test coverage by module");

  const [runId] = project.runIds();
  expect(turn).toMatchObject({ code: 0, status: "completed", runId, runs: [runId], failures: [] });
  expect(turn.agents).toEqual({ total: 4, completed: 4, failed: 0, reused: 0 });
  expect(turn.usage).toMatchObject({ inputTokens: 900, outputTokens: 90 });
  expect(turn.value).toContain(RESULT);
  expect(toolResults(project)).toEqual(
    matching(
      /^# audit\n.*\nargs \(JSON Schema\)/,
      /args\.comand is unknown/,
      /workflow\.js:2:14: Syntax error/,
      /^Run survey-\w+: completed\. 4 of 4/,
    ),
  );
  expect(mainTurns(project)[0].message).toMatch(/^Audit test coverage by module\n[^]*Ultraloop is on/);
  expect(turn.stderr).toMatch(/> workflow survey \(3 lines\)[^]*== Look/);
  expect(turn.stderr).not.toContain("without authorization");
  const { workflowExecutionInfo } = await project.temporal("describe");
  expect(workflowExecutionInfo.parentExecution.workflowId).toBe(turn.sessionId);

  expect(readFileSync(project.record(runId, "script.js"), "utf8")).toBe(SCRIPT);
  expect((await project.cli("save", runId, "../x")).code).toBe(2);
  expect((await project.cli("save", runId, "my-survey")).code).toBe(0);
  const again = await project.cli("run", "my-survey", "--args", '{"modules": ["a", "b"]}', "--json");
  expect(again.json.value).toEqual(JSON.parse(RESULT));
  await expect.poll(() => project.workerPid([turn.sessionId])).toBeUndefined();
});

test("killed half way, resume finishes both the run and the turn, and pays for nothing twice", async () => {
  const second = holding(({ prompt }) => prompt.startsWith("second"));
  const project = await createProject({ respond: mainAgent({ Audit: [survey] }, second.respond), engine: {} });
  const cli = project.spawn(["ultraloop", "Audit"]);
  await expect.poll(() => second.held.length).toBe(2);
  expect((await project.engineStatus()).workers).toHaveLength(2);
  kill(cli.child.pid);
  await project.crash({ isTotal: true });
  second.open();
  expect((await project.cli("sessions", "--json")).json).toMatchObject([{ status: "interrupted", title: "Audit" }]);

  const turn = await project.resume();
  expect(turn).toMatchObject({ code: 0, status: "completed", value: expect.stringContaining(RESULT) });
  expect((await project.cli("runs", "--json")).json).toMatchObject([{ runId: turn.runId, status: "completed" }]);
  expect(prompts(project).filter((prompt) => prompt.startsWith("first"))).toEqual(["first a", "first b"]);
  expect(mainTurns(project)).toHaveLength(2);
});

test("a run that fails in part makes the turn partial, until the model resumes it", async () => {
  const retry = ({ results }) => call("workflow", { resumeFromRunId: /survey-\w+/.exec(results[0])[0] });
  const project = await createProject({
    respond: mainAgent({ Audit: [survey, "All is well."], Retry: [retry] }, failingOn("second <first b")),
  });
  const first = await project.turn("ultraloop", "Audit");
  expect(first).toMatchObject({ code: 3, status: "partial", value: "All is well.", agents: { failed: 1 } });
  expect(first.failures).toMatchObject([{ label: first.runId, error: expect.stringContaining("no can do") }]);

  project.model.respond = mainAgent({ Retry: [retry] }, echo);
  const second = await project.turn("prompt", "--continue", "Retry");
  expect(second).toMatchObject({ code: 0, runId: first.runId, agents: { completed: 4, reused: 3 } });
  expect(second.usage.inputTokens).toBe(300);
  // Authorization in the first message does not carry forward. The call is logged, and not blocked.
  expect(mainTurns(project).at(-1).message).not.toContain("Ultraloop is on");
  expect(second.stderr).toContain("called workflow without authorization");
  expect(project.sessionEvents().filter(({ type }) => type === "unauthorized")).toMatchObject([{ tool: "workflow" }]);
});

test("+0.3k is the budget of the turn and its run, which pause together and are resumed together", async () => {
  const project = await createProject({ respond: mainAgent({ Audit: [survey] }, echo) });
  const paused = await project.turn("ultraloop", "--concurrency", "1", "Audit +0.3k");
  expect(paused).toMatchObject({ code: 4, status: "paused", value: null, usage: { inputTokens: 300 } });
  expect(paused.stderr).toContain(`stepflow resume ${paused.sessionId} --budget 1k`);

  const done = await project.turn("resume", paused.sessionId, "--budget", "1k");
  expect(done).toMatchObject({ code: 0, value: expect.stringContaining(RESULT), usage: { inputTokens: 600 } });
  expect(prompts(project)).toHaveLength(4);
});

test("Ctrl-C pauses the turn with its run, and stop ends both and leaves a conversation that goes on", async () => {
  const second = holding(({ prompt }) => prompt.startsWith("second"));
  const project = await createProject({ respond: mainAgent({ Audit: [survey] }, second.respond) });
  const cli = project.spawn(["ultraloop", "--json", "Audit"]);
  await expect.poll(() => second.held.length).toBe(2);
  cli.child.kill("SIGINT");
  const { code, json } = await cli.done;
  expect([code, json.status]).toEqual([4, "paused"]);
  expect((await project.cli("runs", "--json")).json).toMatchObject([{ status: "paused" }]);

  expect(await project.turn("stop", json.sessionId)).toMatchObject({ status: "stopped" });
  expect((await project.cli("runs", "--json")).json).toMatchObject([{ status: "stopped" }]);
  expect(await project.turn("prompt", "--session", json.sessionId, "Hello")).toMatchObject({ code: 0 });
  const { message, results } = mainTurns(project).at(-1);
  expect(message).toContain(`The run ${json.runId} is canceled`);
  expect(results).toEqual(matching(/stopped before this call had a result/));
});

test("a session's inbox lists the question of the run that it waits for", async () => {
  const asking = call("workflow", { script: `return ask("Go on?");` });
  const project = await createProject({ respond: mainAgent({ Audit: [asking] }) });
  const turn = project.turn("ultraloop", "Audit");
  const [question] = await project.inbox();
  expect((await project.cli("inbox", project.sessionIds()[0], "--json")).json).toEqual([question]);
  await project.cli("answer", question.id, "yes");
  expect(await turn).toMatchObject({ code: 0, value: expect.stringContaining("yes") });
});

test("settings take the workflow and subagent tools away", async () => {
  const project = await createProject({
    respond: mainAgent({ Go: [survey, call("subagent", { agent: "general", task: "x" })] }),
    config: '[agents]\ndelegation = "off"',
  });
  project.env.STEP_DISABLE_WORKFLOW = "1";
  await project.turn("ultraloop", "Go");
  expect(mainTurns(project)[0].tools.filter((name) => /agent|workflow/.test(name))).toEqual([]);
  expect(toolResults(project)).toEqual(matching(/no tool "workflow"/, /cannot delegate.*delegation = "off"/));
  expect(project.runIds()).toEqual([]);
});

test("the examples in the workflow tool's description compile and are rehearsed to their ends", async () => {
  const project = await createProject({ files: { "a.txt": "" }, respond: mainAgent({}) });
  project.commit();
  await project.turn("prompt", "Hello");
  const { description } = project.model.requests[0].body.tools.find(
    (tool) => tool.function.name === "workflow",
  ).function;
  const examples = [...description.matchAll(/^```js\n(.*?)^```/gms)].map(([, source]) => source);
  const agents = [];
  for (const source of examples) {
    const run = await project.run(source, "--rehearse");
    expect(run).toMatchObject({ status: "completed", failures: [] });
    expect(run.stderr).not.toContain("Warning");
    agents.push(run.agents.total);
  }
  expect(agents).toEqual([6, 4, 2]);
});
