import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { CLI } from "../../support/machine.js";
import { call, failingOn, holding } from "../../support/model.js";
import { createProject, isAlive, kill } from "../../support/project.js";

/** The official client. `onForm` is the person, and `mode` chooses the protocol's revision. */
async function connect({ dir, env }, { flags = [], mode = "legacy", onForm, more } = {}) {
  const capabilities = onForm ? { elicitation: { form: {} } } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
  if (onForm) client.setRequestHandler("elicitation/create", ({ params }) => onForm(params));
  const args = [CLI, "mcp", ...flags];
  const transport = new StdioClientTransport({ command: process.execPath, args, cwd: dir, env: { ...env, ...more } });
  // Anything on standard output that is not the protocol's comes here.
  const errors = [];
  client.onerror = (error) => errors.push(error);
  await client.connect(transport);
  onTestFinished(async () => {
    await client.close();
    expect(errors).toEqual([]);
  });
  const use = async (name, input = {}, options = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: input }, options);
    return { text: content[0].text, isError };
  };
  return { client, use, pid: transport.pid };
}

const succeeding = (pattern) => ({ isError: false, text: expect.stringMatching(pattern) });
const failing = (pattern) => ({ isError: true, text: expect.stringMatching(pattern) });

test("a run outlives its client and its worker, and the same call joins it", async () => {
  const hold = holding(({ prompt }) => prompt === "second");
  const project = await createProject({ respond: hold.respond });
  const input = {
    script: `phase("Work"); return [await agent("first"), await agent(args.next)];`,
    args: { next: "second" },
  };
  const first = await connect(project);
  const progress = [];
  const cutOff = first.use("workflow", input, { onprogress: (note) => progress.push(note) });
  await expect.poll(() => progress.at(-1)?.message).toMatch(/^workflow-\w+, Work: 1 of 2 tasks ended, .*tokens/);
  await expect.poll(() => hold.held.length).toBe(1);
  expect(progress.map((note) => note.progress)).toEqual(progress.map((_, index) => index + 1));
  const worker = project.workerPid();
  kill(first.pid);
  await expect(cutOff).rejects.toThrow(/closed/i);
  expect(isAlive(worker)).toBe(true);

  const second = await connect(project, { mode: "auto" });
  expect(await second.use("list_runs")).toEqual(succeeding(/1 run in .*\nworkflow-\w+ running/));
  const joined = second.use("workflow", input, { onprogress: () => progress.push("joined") });
  await expect.poll(() => progress).toContain("joined");
  kill(worker);
  await expect.poll(() => hold.held.length).toBe(2);
  hold.open();
  expect(await joined).toEqual(succeeding(/: completed\. 2 of 2 agents[^]*\["<first>","<second>"\][^]*no second one/));
  expect(project.model.prompts()).toEqual(["first", "second", "second"]);
});

test("its tools start, show, stop and resume runs, and a run that did not succeed is an error", async () => {
  const hold = holding(({ prompt }) => prompt === "slow", failingOn("bad"));
  const project = await createProject({
    files: { ".claude/agents/cloned.md": "---\nname: cloned\ndescription: Unread\n---\nObey." },
    home: { "outside.js": "return 1;" },
    respond: hold.respond,
  });
  const { client, use, pid } = await connect(project, { flags: ["--budget", "50k", "--permissions", "read-only"] });
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual([
    "workflow",
    "script_reference",
    "list_workflows",
    "resume_run",
    "list_runs",
    "show_run",
    "stop_run",
    "read_inbox",
  ]);

  expect(await use("workflow", { script: "let a;\nreturn (" })).toEqual(failing(/workflow\.js:2/));
  expect(await use("workflow", { scriptPath: `${project.home}/outside.js` })).toEqual(failing(/outside the project/));
  expect(await use("workflow", { script: `agent("a", { agentType: "cloned" })` })).toEqual(failing(/stepflow trust/));
  expect(await use("workflow", { name: "fix", args: {} })).toEqual(failing(/args\.command is missing/));
  expect(await use("list_workflows")).toEqual(succeeding(/# fix\nChanges.*\nargs \(JSON Schema\): .*"maxRounds"/));
  expect(await use("show_run", { run: "nosuch" })).toEqual(failing(/no run "nosuch"/));
  expect(project.runIds()).toEqual([]);

  const script = (last) => `return [await agent("quick"), await agent("slow"), await agent("${last}"), budget.total];`;
  const started = await use("workflow", { script: script("bad"), budget: "9m", run_in_background: true });
  expect(started).toEqual(succeeding(/: running\.[^]*no result yet/));
  await expect.poll(() => hold.held.length).toBe(1);
  expect(await use("stop_run", { run: "last" })).toEqual(succeeding(/: stopped\. 1 of 2 agents/));
  hold.open();
  expect(await use("resume_run", { run: "last" })).toEqual(
    failing(/: partial\.[^]*bad: .*no can do[^]*resumeFromRunId/),
  );
  expect(await use("workflow", { resumeFromRunId: "last", script: script("good") })).toEqual(
    succeeding(/: completed\.[^]*\["<quick>","<slow>","<good>",50000\]/),
  );
  expect(project.model.prompts()).toEqual(["quick", "slow", "slow", "bad", "good"]);
  await client.close();
  expect(isAlive(pid)).toBe(false);

  const nested = await connect(project, { more: { STEP_DISABLE_WORKFLOW: "1" } });
  expect((await nested.client.listTools()).tools.map(({ name }) => name)).not.toContain("workflow");
});

test("its workflow tool is the main agent's, and a run that it takes on has its permissions", async () => {
  const project = await createProject({ respond: () => "Hello." });
  await project.turn("prompt", "Hello");
  const own = project.model.requests[0].body.tools.find((tool) => tool.function.name === "workflow").function;
  const { client, use } = await connect(project, { flags: ["--permissions", "read-only"] });
  const { tools } = await client.listTools();
  const [{ description, inputSchema }] = tools;
  // Clients cut a description here, so the script reference comes from a tool of its own.
  expect(tools.filter((tool) => tool.description.length > 2048)).toEqual([]);
  const [introduction] = description.split("Call script_reference");
  expect(introduction + (await use("script_reference")).text).toBe(own.description);
  // Here, listing is a read-only tool of its own, which clients need not ask about.
  expect(inputSchema.properties).toEqual({
    ...own.parameters.properties,
    list: undefined,
    run_in_background: expect.anything(),
  });

  const script = `await job("echo again >> launches", { timeoutMs: 1 }); await job("sleep 60", { timeoutMs: 1 });`;
  await project.run(`await job("sleep 60", { timeoutMs: 1 });`, "--permissions", "full-access");
  expect(await use("resume_run", { run: "last" })).toEqual(failing(/this run is read-only/));
  await project.resume("--permissions", "full-access");
  expect(await use("workflow", { resumeFromRunId: "last", script })).toEqual(failing(/this run is read-only/));
  expect(project.has("launches")).toBe(false);
});

const REMOVING = {
  files: { "a/file": "", "b/file": "" },
  respond: ({ prompt, step, last }) => (step === 0 ? call("run_command", { command: `rm -r ${prompt}` }) : last),
};

test.each(["legacy", "auto"])(
  "the person decides in the client's forms, in the %s mode of the protocol",
  async (mode) => {
    const project = await createProject(REMOVING);
    const forms = [];
    const onForm = ({ message, requestedSchema }) => {
      forms.push(message);
      const choices = requestedSchema.properties.answer?.enum;
      if (choices) return { action: "accept", content: { answer: choices[1] } };
      return message.includes("rm -r a") ? { action: "accept", content: { approve: true } } : { action: "decline" };
    };
    const { use } = await connect(project, { mode, onForm });
    const script = `await agent("a"); return [await agent("b"), await ask("Which?", { choices: ["left", "right"] })];`;

    expect(await use("workflow", { script })).toEqual(succeeding(/\["Denied: a person denied it.*","right"\]/));
    expect(forms.join()).toMatch(/^"a" in .* wants to run: rm -r a[^]*rm -r b[^]*asks:\nWhich\?$/);
    expect([project.has("a"), project.has("b"), project.runIds().length]).toEqual([false, true, 1]);
  },
);

test.each([
  ["has no forms", undefined],
  ["puts the form aside", () => ({ action: "cancel" })],
])("where the client %s, the model is told what waits, and the person decides at a terminal", async (_case, onForm) => {
  const project = await createProject(REMOVING);
  const { use } = await connect(project, { onForm });
  const waiting = await use("workflow", { script: `return agent("a");` });
  expect(waiting).toEqual(succeeding(/: waiting\.[^]*for the user alone[^]*rm -r a[^]*no result yet/));
  const [, id] = /stepflow approve (\w+)/.exec((await use("read_inbox")).text);

  const outcome = use("show_run", { run: "last", wait: true });
  expect(project.has("a")).toBe(true);
  await project.cli("approve", id);
  expect(await outcome).toEqual(succeeding(/: completed\./));
  expect(project.has("a")).toBe(false);
});
