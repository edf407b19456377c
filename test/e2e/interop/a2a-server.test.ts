import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { A2A_TOKEN, serveA2a } from "../../support/a2a-server.js";
import { call, echo, failingOn, holding } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const SAVED = ".claude/workflows";
const AT_ONCE = { configuration: { returnImmediately: true } };

const stateOf = ({ status }) => status.state.replace("TASK_STATE_", "");
const textsOf = ({ parts }) => parts.map(({ text }) => text);
const noteOf = ({ status }) => status.message?.parts[0].text;
const resultOf = ({ artifacts: [{ parts }] }) => parts[0].data ?? parts[0].text;
const refusal = (name, message) => ({ name, message: expect.stringMatching(message) });

async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

test("a server that would be open, empty or ambiguous does not start", async () => {
  const project = await createProject({ files: { [`${SAVED}/general.js`]: "return 1;" } });
  const cases = [
    [["--role", "general"], /STEPFLOW_A2A_TOKEN is not set/, " "],
    [[], /Name what to serve/],
    [["--role", "nobody"], /There is no role "nobody"/],
    [["--role", "general", "--workflow", "general"], /Two skills would have the name "general"/],
    [["--role", "general", "--host", ""], /--host is empty/],
    [["--role", "general", "--budget", "lots"], /budget/],
  ];
  for (const [flags, message, token = A2A_TOKEN] of cases) {
    const { done } = project.spawn(["a2a", "serve"].concat(flags), { env: { STEPFLOW_A2A_TOKEN: token } });
    expect(await done).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(message) });
  }
});

test("a message runs its skill once, and the caller sees only served tasks", async () => {
  const files = {
    [`${SAVED}/echo.js`]: `export const meta = { name: "echo", description: "Gives its args back" };
      if (args === "partly") return [await agent("fine"), await agent("broken")];
      if (args === "token") return (await job("env")).output;
      if (args === "reply") return { a2a: { as: "message", parts: [{ text: "Hello" }] } };
      return args;`,
    [`${SAVED}/typed.js`]: `export const meta = { args: { type: "object", properties: { n: { type: "integer" } } } };`,
  };
  const project = await createProject({ files, respond: failingOn("broken") });
  const inOperatorsShell = { env: { STEPFLOW_A2A_TOKEN: A2A_TOKEN } };
  const { json: own } = await project.spawn(["run", "echo", "--args", "token", "--json"], inOperatorsShell).done;
  expect(own.value).toContain("PATH=");
  const server = await serveA2a(project, "--workflow", "echo", "--role", "explore", "--permissions", "full-access");
  const skill = "echo";

  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(server.card).toMatchObject({
    skills: [{ id: "echo", description: "Gives its args back" }, { id: "explore" }],
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
  });
  const post = (body, token) =>
    fetch(server.url, {
      method: "POST",
      body,
      duplex: "half",
      headers: {
        "content-type": "application/json",
        "a2a-version": "1.0",
        ...(token && { authorization: `Bearer ${token}` }),
      },
    });
  expect((await post("{}")).status).toBe(401);
  expect((await post("{}", `${A2A_TOKEN}x`)).status).toBe(401);
  const large = "x".repeat(1024 * 1024 + 1);
  expect((await post(large, A2A_TOKEN)).status).toBe(413);
  expect((await post(new Blob([large]).stream(), A2A_TOKEN)).status).toBe(413);
  expect((await (await post("{", A2A_TOKEN)).json()).error.code).toBe(-32700);
  const params = { message: { messageId: "m", role: "ROLE_USER", metadata: { skill }, parts: [{ text: {} }] } };
  const mistyped = await post(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params }), A2A_TOKEN);
  expect((await mistyped.json()).error).toMatchObject({
    code: -32602,
    message: expect.stringContaining("parts[0].text"),
  });
  await expect(server.send("hi")).rejects.toMatchObject(refusal("RequestMalformedError", /one of: echo, explore/));
  await expect(server.send("hi", { skill: "audit" })).rejects.toThrow(/no skill "audit"/);
  const file = { raw: "aGk=", filename: "a.txt", mediaType: "text/plain" };
  await expect(server.send([file], { skill: "explore" })).rejects.toMatchObject({
    name: "ContentTypeNotSupportedError",
  });
  expect(project.runIds()).toEqual([own.runId]);

  const twice = { skill, messageId: "one", contextId: "talk" };
  const [first, second] = await Promise.all([server.send('{"n": 1}', twice), server.send('{"n": 1}', twice)]);
  expect(first).toMatchObject({ contextId: "talk", history: [{ messageId: "one" }] });
  expect([stateOf(first), resultOf(first)]).toEqual(["COMPLETED", { n: 1 }]);
  expect(second).toEqual(first);
  expect(project.runIds().toSorted()).toEqual([first.id, own.runId].toSorted());

  const [other, withFile, reply, partial, role, env] = await Promise.all([
    server.send([{ text: "Here you are" }, { data: [2] }], twice),
    server.send([file], { metadata: { skillId: skill } }),
    server.send("reply", { skill }),
    server.send("partly", { skill }),
    server.send("42", { skill: "explore" }),
    server.send("token", { skill }),
  ]);
  expect(resultOf(other)).toEqual([2]);
  expect(withFile.artifacts[0].parts).toEqual([file]);
  expect(reply).toMatchObject({ role: "ROLE_AGENT", parts: [{ text: "Hello" }] });
  expect([stateOf(partial), resultOf(partial)]).toEqual(["FAILED", ["<fine>", null]]);
  expect(noteOf(partial)).toMatch(/partial[^]*broken: .*no can do/);
  expect([stateOf(role), resultOf(role)]).toEqual(["COMPLETED", "<42>"]);
  expect(resultOf(env)).toContain("PATH=");
  expect(() => execFileSync("grep", ["-rq", A2A_TOKEN, project.dir])).toThrow(expect.objectContaining({ status: 1 }));

  const page = await server.list({ pageSize: 4 });
  const rest = await server.list({ pageSize: 4, pageToken: page.nextPageToken });
  const listed = [...page.tasks, ...rest.tasks];
  const times = listed.map(({ status }) => status.timestamp);
  expect([page.totalSize, rest.nextPageToken, listed[0].artifacts]).toEqual([7, "", undefined]);
  expect([own.runId, ...listed.map(({ id }) => id)].toSorted()).toEqual(project.runIds().toSorted());
  expect(times).toEqual(times.toSorted().toReversed());
  expect((await server.list({ contextId: "talk", includeArtifacts: true })).tasks).toEqual([other, first]);
  expect((await server.list({ status: "TASK_STATE_FAILED" })).tasks).toMatchObject([{ id: partial.id }]);
  await expect(server.list({ pageToken: "x" })).rejects.toMatchObject(refusal("RequestMalformedError", /pageToken/));
  for (const id of [own.runId, "last", first.id.slice(0, -1), `../runs/${first.id}`])
    await expect(server.get(id)).rejects.toMatchObject({ name: "TaskNotFoundError" });
  await expect(server.cancel(first.id)).rejects.toMatchObject({ name: "TaskNotCancelableError" });
  await expect(collect(server.subscribe(first.id))).rejects.toThrow(/has ended/);

  const narrower = await serveA2a(project, "--role", "explore", "--workflow", "typed");
  expect(narrower.card.skills[0].description).toContain('{"n":{"type":"integer"}}');
  await expect(narrower.send('{"n": "x"}', { skill: "typed" })).rejects.toMatchObject(
    refusal("RequestMalformedError", /args\.n must be a whole number/),
  );
  expect(project.runIds()).toHaveLength(8);
  expect((await narrower.list()).tasks).toMatchObject([{ id: role.id }]);
  await expect(narrower.get(first.id)).rejects.toMatchObject({ name: "TaskNotFoundError" });
});

test("the caller answers questions, once each, and only the operator approves", async () => {
  const files = {
    a: "",
    "talk.js": `phase("Asking");
      const color = await ask("Color?", { choices: ["red", "blue"] });
      const name = await ask("Name?");
      await agent("remove");
      return [color, name];`,
  };
  const respond = (turn) => (turn.step === 0 ? call("run_command", { command: "rm a" }) : echo(turn));
  const project = await createProject({ files, respond });
  const server = await serveA2a(project, "--workflow", "talk.js", "--permissions", "ask");

  const opening = await collect(server.stream("go", { metadata: { permissions: "full-access" } }));
  const { id: taskId } = opening[0].task;
  const asked = opening.at(-1).statusUpdate;
  expect([stateOf(asked), asked.status.message.parts[1].data]).toEqual([
    "INPUT_REQUIRED",
    { choices: ["red", "blue"] },
  ]);
  const streams = [server.subscribe(taskId), server.subscribe(taskId)];
  for (const stream of streams) expect(noteOf((await stream.next()).value.task)).toBe("Color?");

  await expect(server.send("green", { taskId })).rejects.toThrow(/must be one of: red, blue/);
  await expect(server.send("red", { taskId, contextId: "other" })).rejects.toThrow(/another contextId/);
  const answer = () => server.send("Blue", { taskId, messageId: "color" });
  const answers = [...(await Promise.all([answer(), answer()])), await answer()];
  expect(answers.map(noteOf)).toEqual(["Name?", "Name?", "Name?"]);
  expect(stateOf(await server.send("Ada", { taskId, ...AT_ONCE }))).toBe("WORKING");

  await expect.poll(() => server.output.stderr).toMatch(/rm a[^]*stepflow approve \w+/);
  const [, item] = /stepflow approve (\w+)/.exec(server.output.stderr);
  const waiting = await server.get(taskId);
  expect([stateOf(waiting), noteOf(waiting)]).toEqual(["WORKING", expect.stringContaining("operator")]);
  expect(JSON.stringify(waiting)).not.toMatch(new RegExp(`${item}|rm a`));
  await expect(server.send("approve", { taskId })).rejects.toMatchObject(
    refusal("UnsupportedOperationError", /no question/),
  );
  expect(project.has("a")).toBe(true);
  await project.cli("approve", item);

  const [events, same] = await Promise.all(streams.map(collect));
  expect(same).toEqual(events);
  expect(events.at(-2).artifactUpdate.artifact.parts).toMatchObject([{ data: ["blue", "Ada"] }]);
  expect(stateOf(events.at(-1).statusUpdate)).toBe("COMPLETED");
  expect(project.has("a")).toBe(false);
  const { history } = await server.get(taskId);
  expect(history.map((message) => textsOf(message)[0])).toEqual(["go", "Color?", "Blue", "Name?", "Ada"]);
  expect((await server.get(taskId, { historyLength: 2 })).history).toEqual(history.slice(-2));
  expect(stateOf(await answer())).toBe("COMPLETED");
  await expect(server.send("more", { taskId })).rejects.toMatchObject(refusal("UnsupportedOperationError", /ended/));
});

test("a restarted server finishes what a crash interrupted, and leaves alone what was paused or canceled", async () => {
  const files = {
    "work.js": `if (args !== "work") await sleep(3_600_000);
      await job("echo once >> count");
      return [await agent(await ask("What?")), await agent("held")];`,
  };
  const { respond, held, open } = holding(({ prompt }) => prompt === "held");
  const project = await createProject({ files, respond, ownHost: true });
  const flags = ["--workflow", "work.js", "--permissions", "full-access"];
  const before = await serveA2a(project, ...flags);
  const start = (server, text) => server.send(text, { messageId: text, ...AT_ONCE });
  const [work, paused, canceled] = await Promise.all(["work", "pause", "cancel"].map((text) => start(before, text)));
  expect(stateOf(await before.cancel(canceled.id))).toBe("CANCELED");
  await project.cli("pause", paused.id);
  expect(stateOf(await before.send("work", { messageId: "work" }))).toBe("INPUT_REQUIRED");
  const answer = (server) => server.send("first", { messageId: "answer", taskId: work.id, ...AT_ONCE });
  await answer(before);
  await expect.poll(() => [held.length, project.workerPid([paused.id])]).toEqual([1, undefined]);
  await before.kill();
  await project.crash();
  open();

  const after = await serveA2a(project, ...flags);
  await expect.poll(() => after.output.stderr).toContain(`${work.id} has ended: completed`);
  const done = await start(after, "work");
  expect(await answer(after)).toEqual(done);
  expect([done.id, done.contextId, resultOf(done)]).toEqual([work.id, work.contextId, ["<first>", "<held>"]]);
  expect(project.read("count")).toBe("once\n");
  expect(project.model.turns.filter(({ prompt }) => prompt === "first")).toHaveLength(1);
  expect(stateOf(await start(after, "cancel"))).toBe("CANCELED");
  const still = await start(after, "pause");
  expect([stateOf(still), noteOf(still)]).toEqual(["WORKING", expect.stringContaining("paused")]);
  expect(after.output.stderr).toContain(`stepflow resume ${paused.id}`);
  expect([project.runIds().length, project.workerPid([paused.id])]).toEqual([3, undefined]);

  await project.cli("resume", paused.id, "--detach");
  await expect.poll(async () => noteOf(await after.get(paused.id))).toBeUndefined();
});
