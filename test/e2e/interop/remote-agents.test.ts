import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { A2A_TOKEN, serveA2a } from "../../support/a2a-server.js";
import { mainAgent, toolResults } from "../../support/conversation.js";
import { call, gate } from "../../support/model.js";
import { createProject } from "../../support/project.js";
import { REMOTE_TOKEN, remoteRole, startRemoteAgent } from "../../support/remote-agent.js";

const FAR = `const far = (prompt, more) => agent(prompt, { agentType: "far", label: prompt, ...more });`;
const forever = () => gate().opened;

async function projectFor({ url }, { role, ...options } = {}) {
  const project = await createProject({ home: { ".claude/agents/far.md": remoteRole("far", url, role) }, ...options });
  project.env.REMOTE_TOKEN = REMOTE_TOKEN;
  return project;
}

const errorsOf = ({ failures }) => Object.fromEntries(failures.map(({ label, error }) => [label, error]));
const attached = (project, count) =>
  expect
    .poll(() =>
      execFileSync("sh", ["-c", `cat .stepcode/*/*/*/transcripts/* 2>&1 | grep -c '"step":"task"' || true`], {
        cwd: project.dir,
      })
        .toString()
        .trim(),
    )
    .toBe(String(count));

test("each way that a remote task ends has its outcome, with no model and no token in the records", async () => {
  let hasLostResponse = false;
  const remote = await startRemoteAgent(
    ({ text, status, complete, reply }) => {
      if (text === "message") return reply("just a message");
      if (text === "chunks") return complete("Hel", "lo ", REMOTE_TOKEN);
      if (text === "nothing") return complete();
      if (text.includes("corrected JSON")) return complete('{"n": 2}');
      if (text.includes("repair")) return complete("two");
      if (text.includes("data")) return complete([{ text: "See {this}." }, { data: { n: 1 } }]);
      if (text === "lost response") return complete("found");
      status("WORKING");
      return /^[A-Z_]+$/.test(text) ? status(text, "because") : forever();
    },
    {
      async intercept({ method, params, id, serve, response, json }) {
        const forgotten = remote.messages.find(({ text }) => text === "forgotten")?.taskId;
        if (forgotten && params?.id === forgotten)
          return json({ jsonrpc: "2.0", id, error: { code: -32001, message: "?" } });
        if (method !== "SendMessage" || params.message.parts[0].text !== "lost response" || hasLostResponse)
          return false;
        hasLostResponse = true;
        await serve();
        return response.destroy();
      },
    },
  );
  const project = await projectFor(remote, { role: { a2a: "  skill: sums\n" }, files: { "AGENTS.md": "Private" } });
  for (const name of Object.keys(project.model.env)) delete project.env[name];
  const script = `${FAR}
    const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    const plain = ["message", "chunks", "nothing", "lost response", "FAILED", "REJECTED", "CANCELED", "INPUT_REQUIRED", "forgotten"];
    return Promise.all([
      ...plain.map((prompt) => far(prompt)),
      far("data", { schema }),
      far("repair", { schema, model: "opus" }),
      far("slow", { timeoutMs: 3000 }),
      far("limited", { readOnly: ["src"] }).catch(() => "refused"),
      job("echo token: $REMOTE_TOKEN").then(({ output }) => output.trim()),
    ]);`;
  const run = await project.run(script, "--unattended", "--budget", "1m");
  expect(run.value.slice(0, 4)).toEqual(["just a message", "Hello [masked REMOTE_TOKEN]", "", "found"]);
  expect(run.value.slice(4)).toEqual([null, null, null, null, null, { n: 1 }, { n: 2 }, null, "refused", "token:"]);
  expect(run.status).toBe("partial");
  expect(errorsOf(run)).toEqual({
    FAILED: expect.stringMatching(/^The remote task .* has failed: because/),
    REJECTED: expect.stringContaining("was rejected: because"),
    CANCELED: expect.stringContaining("was cancelled: because"),
    INPUT_REQUIRED: expect.stringContaining("unattended, and the remote agent asks: because"),
    forgotten: expect.stringContaining("does not know the task"),
    slow: expect.stringContaining("timed out"),
    limited: expect.stringContaining("cannot hold to readOnly"),
  });
  expect(run.warnings.join("\n")).toMatch(/does not count toward the budget/);
  expect(run.warnings.join("\n")).toMatch(/model and effort have no effect/);
  expect(remote.cancelled.sort()).toEqual(["INPUT_REQUIRED", "slow"]);
  expect(remote.messages).toHaveLength(13);
  expect(remote.messages.every(({ metadata, text }) => metadata.skill === "sums" && !text.includes("Private"))).toBe(
    true,
  );
  const [first, second] = remote.messages.filter(({ text }) => text.includes("repair"));
  expect(second).toMatchObject({ contextId: first.contextId, text: expect.stringContaining("You said: two") });
  expect(await project.turn("agent", "far", "message")).toMatchObject({ code: 0, value: "just a message" });
  const delegated = project.turn("agent", "far", "endless");
  await attached(project, 13);
  const stop = ["stop", (await project.cli("sessions", "--json")).json[0].sessionId];
  expect((await project.spawn(stop, { env: { REMOTE_TOKEN: "" } }).done).stderr).toContain("may still be working");
  await Promise.all([project.cli(...stop), delegated]);
  expect(remote.cancelled).toContain("endless");
  expect(() => execFileSync("grep", ["-r", REMOTE_TOKEN, ".stepcode"], { cwd: project.dir })).toThrow();
});

test("one task outlasts a wrong token, a crash, an outage, a pause and a question, and then gets a message", async () => {
  const asked = gate();
  const outage = { requests: 0, isOn: false };
  let hasLostAnswer = false;
  const remote = await startRemoteAgent(
    async ({ text, isAnswer, status, complete }) => {
      if (isAnswer) return complete(`painted ${text}`);
      if (text !== "paint") return complete("varnished");
      status("WORKING");
      await asked.opened;
      status("INPUT_REQUIRED", "Which colour?");
    },
    {
      async intercept({ params, serve, response }) {
        if (outage.isOn && ++outage.requests) return response.writeHead(503).end();
        if (!params?.message?.taskId || hasLostAnswer) return false;
        hasLostAnswer = true;
        await serve();
        return response.destroy();
      },
    },
  );
  const project = await projectFor(remote, { ownHost: {} });
  project.env.REMOTE_TOKEN = "a-wrong-token";
  const rejected = await project.run(`${FAR} return far("paint");`);
  expect(rejected).toMatchObject({ status: "paused", paused: { reason: expect.stringMatching(/401.*REMOTE_TOKEN/) } });
  project.env.REMOTE_TOKEN = REMOTE_TOKEN;
  const first = project.spawn(["resume", "last"]);
  await attached(project, 1);
  first.child.kill("SIGKILL");
  await project.crash();

  outage.isOn = true;
  const second = project.resume();
  await expect.poll(() => outage.requests).toBeGreaterThan(1);
  const streams = remote.count("SubscribeToTask");
  outage.isOn = false;
  await expect.poll(() => remote.count("SubscribeToTask")).toBe(streams + 1);
  remote.dropConnections();
  await expect.poll(() => remote.count("SubscribeToTask")).toBe(streams + 2);
  await project.cli("pause", "last");
  expect((await second).status).toBe("paused");
  await expect.poll(() => project.workerPid()).toBeUndefined();
  await project.cli("send", "last", "paint", "Varnish it too");
  asked.open();

  const third = project.resume();
  const [item] = await project.inbox();
  expect(item).toMatchObject({ kind: "question", text: "Which colour?" });
  await project.cli("answer", item.id, "red");
  expect(await third).toMatchObject({ status: "completed", value: "varnished" });
  expect(remote.texts()).toEqual(["paint", "red", expect.stringMatching(/painted red[^]*Varnish it too$/)]);
  expect(remote.cancelled).toEqual([]);
  expect((await project.cli("show", "last", "paint")).stdout).toMatch(/remote task[^]*Which colour\?[^]*Answer\n +red/);
});

test("skip, retry and stop cancel, and a later pass starts again only what was cancelled", async () => {
  const finished = gate();
  let isSecondPass = false;
  const remote = await startRemoteAgent(
    async ({ text, status, complete }) => {
      status("WORKING");
      if (!isSecondPass) await (text === "finished" ? finished.opened : forever());
      complete(text);
    },
    { streaming: false },
  );
  const project = await projectFor(remote);
  const { done } = project.start(
    `${FAR} return Promise.all(["skipped", "retried", "finished"].map((one) => far(one)));`,
  );
  await attached(project, 3);
  await Promise.all([project.cli("skip", "last", "skipped"), project.cli("retry", "last", "retried")]);
  await attached(project, 4);
  await expect.poll(() => remote.cancelled.toSorted()).toEqual(["retried", "skipped"]);
  await project.cli("pause", "last");
  await done;
  await expect.poll(() => project.workerPid()).toBeUndefined();
  finished.open();

  const tokenless = await project.spawn(["stop", "last"], { env: { REMOTE_TOKEN: "" } }).done;
  expect(tokenless.stderr).toMatch(/may still be working.*Set REMOTE_TOKEN.*stepflow stop/);
  expect((await project.cli("stop", "last")).stderr).not.toContain("may still");
  expect(remote.cancelled.toSorted()).toEqual(["retried", "retried", "skipped"]);
  isSecondPass = true;
  expect(await project.resume()).toMatchObject({ status: "completed", value: ["skipped", "retried", "finished"] });
  expect(remote.texts().sort()).toEqual(["finished", "retried", "retried", "retried", "skipped", "skipped"]);
  expect(remote.count("SubscribeToTask")).toBe(0);
});

test("a project's remote role is contacted only with trust, its token and the rules' consent", async () => {
  const remote = await startRemoteAgent(({ complete }) => complete("done"));
  const write = (path) => project.write({ ".claude/agents/far.md": remoteRole("far", remote.url + path) });
  const project = await createProject({
    respond: mainAgent({ Go: [call("subagent", { agent: "far", task: "delegated", agentScope: "both" })] }),
  });
  write("/rpc");
  const script = `return agent("named", { agentType: "far" });`;
  expect(await project.run(script)).toMatchObject({ code: 2, stderr: expect.stringContaining("stepflow trust") });
  expect((await project.run(script, "--rehearse")).status).toBe("completed");
  expect((await project.cli("trust")).stderr).toContain(`REMOTE_TOKEN to the remote agent at ${remote.url}/rpc`);
  expect(await project.run(script)).toMatchObject({ code: 2, stderr: expect.stringContaining("Set REMOTE_TOKEN") });
  project.env.REMOTE_TOKEN = REMOTE_TOKEN;
  expect((await project.run(script, "--permissions", "read-only")).failures[0].error).toContain("read-only");
  write("/.well-known/agent-card.json");
  const computed = await project.run(`return agent("computed", { agentType: "raf".split("").reverse().join("") });`);
  expect(computed.failures[0].error).toContain("`stepflow trust` in this project again");
  expect(remote.requests).toEqual([]);

  await project.cli("trust");
  expect(await project.resume()).toMatchObject({ status: "completed", value: "done" });
  expect((await project.turn("ultraloop", "Go")).code).toBe(0);
  expect(toolResults(project)[0]).toMatch(/completed[^]*done/);
  expect(remote.texts()).toEqual(["computed", "delegated"]);
  expect((await project.cli("doctor")).stdout).toContain("answers to REMOTE_TOKEN");
});

test("one stepflow calls another through a SIGKILL of each, and the work is done once", async () => {
  const server = await createProject({
    ownHost: {},
    files: {
      "build.js": `
        const plan = await agent("plan " + args.name);
        await job("echo built >> launches; until [ -e go ]; do sleep 0.1; done");
        return { plan, colour: await ask("Which colour?", { choices: ["red", "blue"] }) };`,
    },
  });
  const first = await serveA2a(server, "--workflow", "build.js");
  const caller = await projectFor(first, { ownHost: {} });
  caller.env.REMOTE_TOKEN = A2A_TOKEN;
  const { child } = caller.start(
    `${FAR} return far('{"name": "shed"}', { schema: { type: "object", required: ["plan", "colour"] } });`,
  );
  await expect.poll(() => server.has("launches")).toBe(true);
  child.kill("SIGKILL");
  await caller.crash();
  const resumed = caller.resume();
  await first.kill();
  await server.crash();
  await expect.poll(() => caller.events().some(({ text }) => text?.includes("Cannot reach"))).toBe(true);
  await serveA2a(server, "--workflow", "build.js", "--port", new URL(first.url).port);
  server.write({ go: "" });

  const [item] = await caller.inbox();
  expect(item).toMatchObject({ kind: "question", choices: ["red", "blue"], remote: true });
  await caller.cli("answer", item.id, "2");
  expect(await resumed).toMatchObject({ code: 0, value: { plan: "<plan shed>", colour: "blue" } });
  expect([server.runIds().length, server.model.turns.length, server.read("launches")]).toEqual([1, 1, "built\n"]);
  expect(caller.model.turns).toEqual([]);
});

test("a caller follows what the server's operator does: an answer, and the resume of a failed task", async () => {
  const server = await createProject({
    files: {
      "deploy.js": `
        await job("echo built >> launches");
        const answers = [await ask("First?"), await ask("Second?")];
        if (!(await job("test -e mended")).ok) throw new Error("Not mended");
        return answers;`,
    },
  });
  const served = await serveA2a(server, "--workflow", "deploy.js");
  const caller = await projectFor(served);
  caller.env.REMOTE_TOKEN = A2A_TOKEN;
  const run = caller.run(`${FAR} return far("go");`);
  await caller.inbox();
  await server.cli("answer", (await server.inbox())[0].id, "operator");
  await expect.poll(() => caller.events().findLast(({ type }) => type === "inbox").item.text).toBe("Second?");
  await caller.cli("answer", (await caller.inbox())[0].id, "caller");
  expect((await run).failures[0].error).toContain("Not mended");

  server.write({ mended: "" });
  expect((await server.resume()).status).toBe("completed");
  expect(await caller.resume()).toMatchObject({
    status: "completed",
    value: expect.stringMatching(/operator[^]*caller/),
  });
  expect([server.runIds().length, server.read("launches")]).toEqual([1, "built\n"]);

  const first = { messageId: "first" };
  const { id } = await served.send("again", first);
  expect((await served.send("again", { ...first, taskId: id })).status.message.parts).toEqual([{ text: "First?" }]);
  await server.cli("answer", (await server.inbox())[0].id, "operator");
  await expect.poll(() => server.events().filter(({ item }) => item?.text === "Second?")).toHaveLength(2);
  expect((await served.list({ status: "TASK_STATE_FAILED" })).totalSize).toBe(0);
  await expect(served.send("late", { taskId: id })).rejects.toThrow(/"First\?" is no longer open/);
  await served.get(id);
  expect((await served.send("in time", { taskId: id })).artifacts[0].parts[0].data).toEqual(["operator", "in time"]);
});
