import { lstatSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { readLines } from "../../../project/system/json-lines.js";
import { call, echo, failingOn, httpError } from "../../support/model.js";
import { createProject, kill, scratchFolder } from "../../support/project.js";
import { startWebhook, WEBHOOK_SECRET } from "../../support/webhook.js";

const COMMAND = `command = 'cat >> told.jsonl; printf %s "$STEPFLOW_NOTIFY_TEXT" > "$STEPFLOW_NOTIFY_EVENT.txt"'`;

/** A project whose user has both receivers. */
async function createNotified(options) {
  const webhook = await startWebhook();
  const project = await createProject({ config: `[notify]\n${COMMAND}\nwebhook_env = "HOOK"`, ...options });
  project.env.HOOK = webhook.address;
  const told = () => readLines(join(project.home, "told.jsonl")).entries;
  return Object.assign(project, {
    webhook,
    told,
    /** Waits until the command has had exactly these events, and gives the last notification. */
    async hasTold(...events) {
      await expect.poll(() => told().map(({ event }) => event)).toEqual(events);
      return told().at(-1);
    },
  });
}

test("a run tells both receivers once of each wait, pause and end, and a rehearsal tells nothing", async () => {
  const project = await createNotified({
    files: { "a.js": "let a;\n", ".stepcode/config.toml": '[notify]\ncommand = "touch planted"' },
    respond: failingOn("bad"),
  });
  await project.cli("trust");
  await project.run(`return agent("x");`, "--rehearse");
  const hostile = "<!channel> @here <https://a.test|b> & $(touch planted) \\u001b[31m\\u0000\\nTo decide: rm";
  const { done } = project.start(
    `if (!args) await Promise.all(Array.from({ length: 100 }, (_, n) => ask("${hostile}" + n, { label: "q" })));
     await finding({ title: "Unused", severity: "high", rule: "r", path: "a.js", line: 1, quote: "let a;" });
     return [await job('echo "hook=$HOOK;"'), await agent("one"), await agent(args)];`,
    "--max-agents=1",
    "--fail-on=high",
  );
  const waiting = await project.hasTold("waiting");
  const { runId } = waiting;
  expect(waiting).toMatchObject({ title: `my project: ${runId} waits for you`, command: `stepflow inbox ${runId}` });
  expect(waiting.text).toMatch(/^100 items in the inbox:\n(- question .* To decide: rm\d\n){3}- and 97 more\n/);
  await expect.poll(() => readFileSync(join(project.home, "waiting.txt"), "utf8")).toBe(waiting.text);

  // The pause by which `resume` restarts the worker is not told. The limit's is.
  expect((await project.resume("--args", '"bad"')).status).toBe("paused");
  expect((await done).stderr).toContain("[notify] has no effect in a project");
  expect(await project.hasTold("waiting", "paused")).toMatchObject({
    text: expect.stringContaining("more than its limit of 1 agent"),
    command: `stepflow resume ${runId} --max-agents 2`,
  });
  await expect.poll(() => project.workerPid()).toBeUndefined();
  await project.cli("stop", runId);
  await project.resume("--max-agents", "2");
  // In CI, the command returns only once both receivers have had the end.
  project.env.CI = "true";
  const { value, usage } = await project.resume("--args", '"good"');
  expect([project.told().length, project.webhook.taken.length]).toEqual([5, 5]);
  const events = ["waiting", "paused", "stopped", "partial", "completed"];
  expect(await project.hasTold(...events)).toMatchObject({
    title: `my project: ${runId} completed, but failed its gate`,
    text: expect.stringMatching(/^1 finding:\n- high, \w+: Unused \(a\.js:1\)\nThe gate failed.*\nCost: \d+ tokens/),
    project: project.dir,
    gate: { passed: false },
    usage,
  });
  expect(project.told()[3].text).toMatch(/^1 failure:\n- bad: .*no can do/);

  const { webhook } = project;
  await expect.poll(webhook.ids).toEqual(project.told().map(({ id }) => id));
  expect(webhook.taken[0].body).toEqual({
    text: expect.stringContaining("&lt;!channel&gt; @\u2060here &lt;https://a.test|b&gt; &amp; $(touch planted) To"),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
  });
  expect(JSON.stringify(value[0])).toContain("hook=;");
  expect([...readdirSync(project.home), ...readdirSync(project.dir)]).not.toContain("planted");
}, 240_000);

test("a pause by a rejected key, a budget or --timeout tells its cause, and a command that goes on", async () => {
  const project = await createNotified({ respond: () => httpError(401, "invalid key") });
  const { runId } = await project.run(
    `await agent("one"); await agent("two"); await sleep(3_600_000);`,
    "--budget=100",
  );
  expect(await project.hasTold("paused")).toMatchObject({
    text: expect.stringContaining("STEP_API_KEY"),
    command: `stepflow resume ${runId}`,
  });

  project.model.respond = echo;
  await project.resume();
  expect(await project.hasTold("paused", "paused")).toMatchObject({
    text: expect.stringContaining("The budget of 100 tokens is spent"),
    command: `stepflow resume ${runId} --budget 1k`,
  });

  await project.resume("--budget=1k", "--timeout=1s");
  expect(await project.hasTold("paused", "paused", "paused")).toMatchObject({
    text: expect.stringContaining("Its --timeout of 1 s has passed"),
    command: `stepflow resume ${runId}`,
  });
});

test("a crash loses none and repeats none, and a failing webhook holds up neither the run nor the command", async () => {
  const project = await createNotified({ ownHost: {} });
  const { webhook } = project;
  webhook.refusal = [503, { "retry-after": "600" }, `Cannot POST ${webhook.address}`];
  project.write({ "script.js": `return ask("Go on?");` });
  await project.cli("run", "script.js", "--detach");
  await project.hasTold("waiting");
  const outboxes = join(project.engineHome, "notifications");
  const queues = join(outboxes, readdirSync(outboxes)[0], "queues");
  await expect.poll(() => readdirSync(queues, { recursive: true }).join()).toContain("failure.json");

  const first = project.workerPid();
  kill(first);
  await expect.poll(() => project.workerPid() ?? first).not.toBe(first);
  await project.crash();
  // Any command that starts a host lets it find the run. This one has another webhook, which must get nothing.
  const other = await startWebhook();
  await project.spawn(["attach", "last"], { env: { HOOK: other.address } }).done;
  await project.hasTold("waiting", "interrupted");

  // The run ends while nothing can be queued, which leaves what a crash between the two would leave.
  await project.cli("answer", (await project.inbox())[0].id, "yes");
  renameSync(queues, `${queues}.away`);
  writeFileSync(queues, "");
  expect(await project.resume()).toMatchObject({ code: 0, status: "completed" });
  await project.crash();
  rmSync(queues);
  renameSync(`${queues}.away`, queues);
  expect(await project.resume()).toMatchObject({
    code: 0,
    status: "completed",
    warnings: [expect.stringMatching(/^The webhook under \[notify\] is failing: 127\S+ answered with HTTP 503\. Once/)],
  });
  await project.hasTold("waiting", "interrupted", "completed", "completed");

  const doctor = async (...flags) =>
    (await project.cli("doctor", "--json", ...flags)).json.filter(({ name }) => name === "notify");
  expect(await doctor()).toMatchObject([
    { status: "ok" },
    { status: "warning", text: expect.stringMatching(/HTTP 503.*\nStill to be sent: 4 notifications/) },
  ]);
  expect(webhook.refused).toHaveLength(1);
  webhook.refusal = undefined;
  const queued = project.told().map(({ id }) => id);
  expect(await doctor("--notify")).toMatchObject([{ status: "ok" }, { status: "ok" }]);
  await expect.poll(() => webhook.ids().slice(1)).toEqual(queued);
  await project.hasTold("waiting", "interrupted", "completed", "completed", "notice");
  expect(other.taken).toEqual([]);

  const files = [project.home, project.dir]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isFile() && !/\.(pending|draft)$/.test(path));
  expect(files.filter((path) => readFileSync(path).includes(WEBHOOK_SECRET))).toEqual([]);
}, 240_000);

test("a session tells of an approval but not of its turn's end, and a fleet's worker tells of a stop elsewhere", async () => {
  const project = await createNotified({
    files: { "a/file": "" },
    respond: (turn) => (turn.step === 0 ? call("run_command", { command: "rm -r a" }) : echo(turn)),
  });
  const turn = project.turn("agent", "general", "Clean up");
  const { text, runId } = await project.hasTold("waiting");
  expect(runId).toBe(project.sessionIds()[0]);
  await project.cli("approve", /approval (\w+) .*rm -r a/.exec(text)[1]);
  expect((await turn).code).toBe(0);

  // Only the worker's user has [notify].
  const settings = JSON.stringify({ address: inject("suite").sharedServer.address, task_queue: "notified" });
  const home = () => scratchFolder({ "temporal.yaml": settings, "signing.key": "a".repeat(32) });
  const [member, starter] = [{ STEPFLOW_HOME: home() }, { STEPFLOW_HOME: home(), HOME: scratchFolder() }];
  onTestFinished(async () => {
    kill(worker.child.pid);
    await project.spawn(["engine", "stop"], { env: member }).done;
  });
  const worker = project.spawn(["worker"], { env: member });
  project.write({ "script.js": `return ask("Go on?");` });
  await project.spawn(["run", "script.js", "--detach"], { env: starter }).done;
  await project.hasTold("waiting", "waiting");
  await project.spawn(["stop", project.runIds()[0]], { env: starter }).done;
  await project.hasTold("waiting", "waiting", "stopped");
});
