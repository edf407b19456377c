import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { call, echo, everyProvider, gate, holding } from "../../support/model.js";
import { createProject, isAlive, kill } from "../../support/project.js";
import { REMOTE_TOKEN, remoteRole, startRemoteAgent } from "../../support/remote-agent.js";

const config = (action) => `[agents]\nstall_threshold_secs = 10\nlost_threshold_secs = 40\nlost_action = "${action}"\n`;
const healths = (project, label) => {
  const events = project.events();
  const { task } = events.find((event) => event.label === label) ?? {};
  return events.filter((event) => event.type === "task.health" && event.task === task).map(({ health }) => health);
};

// The thresholds cannot be set below 10 s and 40 s, so one test waits them out for every case at once.
test("a silent model or remote agent goes stalled and lost, and fails only under lost_action; a pinging provider, a silent command, a frozen worker, a question and --economy do neither", async () => {
  const failing = await createProject({
    config: config("fail"),
    async *rewrite(body, _number, request) {
      const isThinking = () => request.body.messages[1].content === "pinged" && !failing.has("go");
      for (; isThinking(); await sleep(1000)) yield ": ping\n\n";
      yield body;
    },
    respond: ({ prompt, step, last }) =>
      prompt === "silent"
        ? gate().opened
        : step === 0 && prompt === "builder"
          ? call("run_command", { command: "until [ -e go ]; do sleep 0.2; done", timeout_ms: 600_000 })
          : last,
  });
  const late = [gate(), gate()];
  const notifying = await createProject({
    config: config("notify"),
    respond: ({ step }) => late[step].opened.then(() => (step === 0 ? call("list_directory", {}) : "at last")),
  });
  const hold = holding(() => true);
  const frozen = await createProject({ config: config("fail"), respond: hold.respond });

  const flex = holding(() => true);
  const economical = await createProject({
    config: (model) => config("fail") + everyProvider(model),
    respond: flex.respond,
  });
  economical.model.batches.isHeld = true;

  const work = async ({ text, isAnswer, status, complete }) => {
    if (text === "asking") return status("INPUT_REQUIRED", "Well?");
    for (status("WORKING"); !failing.has("go"); await sleep(1000))
      if (text === "busy") status("WORKING", `${Date.now()}`);
    await (isAnswer || text === "busy" ? complete(text) : gate().opened);
  };
  const [polled, streamed] = [await startRemoteAgent(work, { streaming: false }), await startRemoteAgent(work)];
  const calling = await createProject({
    config: config("fail"),
    home: {
      ".claude/agents/a.md": remoteRole("polled", polled.url),
      ".claude/agents/b.md": remoteRole("streamed", streamed.url),
    },
  });
  calling.env.REMOTE_TOKEN = REMOTE_TOKEN;

  const runs = [frozen.start(`return agent("thinker");`)];
  await expect.poll(() => hold.held.length).toBe(1);
  const worker = frozen.workerPid();
  process.kill(worker, "SIGSTOP");
  runs.push(
    failing.start(`return Promise.all([agent("pinged"), agent("builder"), agent("silent")]);`),
    notifying.start(`return agent("late");`),
    economical.start(
      `return pipeline(["anthropic/claude-sonnet-4-5", "openai/gpt-5"], (model) => agent("patient", { model }));`,
      "--economy",
    ),
    calling.start(
      `const both = (prompt) => ["polled", "streamed"].map((agentType) => agent(prompt, { agentType, label: prompt + agentType }));
      return Promise.all([...both("quiet"), ...both("busy"), agent("asking", { agentType: "polled" })]);`,
      "--concurrency=5",
    ),
  );

  const patience = { timeout: 90_000, interval: 250 };
  await expect.poll(() => healths(failing, "silent"), patience).toEqual(["stalled", "lost"]);
  await expect.poll(() => healths(notifying, "late"), patience).toEqual(["stalled", "lost"]);
  expect((await notifying.cli("show", "last")).stdout).toContain("working (lost)");
  await expect.poll(() => [polled.cancelled, streamed.cancelled], patience).toEqual([["quiet"], ["quiet"]]);
  process.kill(worker, "SIGCONT");
  await calling.cli("answer", (await calling.inbox())[0].id, "yes");
  failing.write({ go: "" });
  late[0].open();
  await expect.poll(() => healths(notifying, "late")).toContain("ok");
  late[1].open();
  // The timer that came due during the freeze has rung once the history holds the next one.
  const timers = async () =>
    (await frozen.temporal("show")).events.filter((event) => event.timerStartedEventAttributes).length;
  await expect.poll(timers).toBeGreaterThan(1);
  hold.open();
  flex.open();
  economical.model.batches.isHeld = false;

  const [thawed, failed, notified, patient, called] = (await Promise.all(runs.map(({ done }) => done))).map(
    ({ json }) => json,
  );
  expect(thawed).toMatchObject({ status: "completed", value: "<thinker>" });
  expect(healths(frozen, "thinker")).not.toContain("lost");
  expect(frozen.model.turns).toHaveLength(1);
  expect(failed).toMatchObject({
    status: "partial",
    value: ["pinged", "Exit code: 0\n", null],
    failures: [{ label: "silent", error: expect.stringContaining("lost") }],
  });
  expect([healths(failing, "builder"), healths(failing, "pinged")]).toEqual([[], []]);
  expect(notified).toMatchObject({ status: "completed", value: "at last" });
  expect(patient.value).toEqual(["<patient>", "<patient>"]);
  expect(economical.events().filter(({ type }) => type === "task.health")).toEqual([]);
  expect(called.value).toEqual([null, null, "busy", "busy", "yes"]);
  expect(["quietpolled", "busypolled", "busystreamed", "asking"].map((label) => healths(calling, label))).toEqual([
    ["stalled", "lost"],
    [],
    [],
    [],
  ]);
}, 180_000);

test("timeoutMs ends an agent with its command, and does not count the time that it was queued", async () => {
  const project = await createProject({
    async respond(turn) {
      if (turn.prompt === "endless") return call("run_command", { command: "sleep 600 & echo $! > child.pid; wait" });
      if (turn.prompt === "first") await sleep(5000);
      return echo(turn);
    },
  });
  const run = await project.run(
    `return Promise.all([agent("first"), agent("queued", { timeoutMs: 4000 }), agent("endless", { timeoutMs: 4000 })]);`,
    "--concurrency",
    "1",
  );
  expect(run).toMatchObject({
    value: ["<first>", "<queued>", null],
    failures: [{ error: "The agent timed out after 4 s of work." }],
  });
  expect(isAlive(Number(project.read("child.pid")))).toBe(false);
});

test("timeoutMs adds up an agent's work across a pause and a crash", async () => {
  const project = await createProject({
    respond: ({ step }) => sleep(500).then(() => call("list_directory", { max_entries: 100 + step })),
  });
  const madeCalls = (count) =>
    expect.poll(() => project.model.turns.length, { interval: 20 }).toBeGreaterThanOrEqual(count);
  await project.run(`return agent("endless", { timeoutMs: 8000 });`, "--detach");
  await madeCalls(4);
  await project.cli("pause", "last");
  await project.resume("--detach");
  await madeCalls(project.model.turns.length + 3);
  kill(project.workerPid());
  expect(await project.ended()).toMatchObject({ failures: [{ error: "The agent timed out after 8 s of work." }] });
  // Each call takes at least 0.5 s. The crash may forget one second, and the call in flight.
  expect(project.model.turns.length).toBeLessThanOrEqual(8 / 0.5 + 4);
});
