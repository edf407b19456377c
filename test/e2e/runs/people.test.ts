import { describe, expect, test } from "vitest";
import { call, calls, echo, failingOn, holding } from "../../support/model.js";
import { createProject, isAlive, kill, scratchFolder } from "../../support/project.js";
import { HAS_TERMINALS, openTerminal } from "../../support/terminal.js";

const report = async (project) => (await project.cli("show", "last", "--json")).json;

describe("questions", () => {
  test("one that is asked before a crash is answered after it, from another terminal, while other agents carried on", async () => {
    const project = await createProject({ engine: {} });
    const { child } = project.start(`return Promise.all([
      ask("Which way?", { choices: ["North", "South"] }).then((way) => agent("go " + way)),
      pipeline([1, 2, 3], (n) => agent("other " + n))]);`);
    const [item] = await project.inbox();
    expect(item).toMatchObject({
      runId: project.runIds()[0],
      kind: "question",
      text: "Which way?",
      choices: ["North", "South"],
    });
    await expect.poll(() => report(project)).toMatchObject({ status: "waiting", agents: { completed: 3 } });
    kill(child.pid);
    await project.crash({ isTotal: true });

    expect(await project.inbox()).toEqual([item]);
    expect(await project.cli("answer", item.id, "east")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("one of: North, South"),
    });
    expect(await project.cli("approve", item.id)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is a question"),
    });
    expect((await project.cli("answer", item.id, "south")).stderr).toContain(
      "interrupted, so this takes effect with: stepflow resume",
    );
    expect((await project.cli("answer", item.id, "north")).code).toBe(2);
    expect(await project.resume()).toMatchObject({
      status: "completed",
      value: ["<go South>", ["<other 1>", "<other 2>", "<other 3>"]],
    });
    expect(project.model.turns).toHaveLength(4);
  });

  test("one that runs out gives its default or else fails, and an answer is kept by a resume from any folder", async () => {
    const project = await createProject();
    const { done } = project.start(
      `return [await ask("Name?"), await ask("A?", { timeoutMs: 100, default: false }), await ask("B?", { timeoutMs: 100 })];`,
    );
    const [{ id }] = await project.inbox();
    await project.spawn(["answer", id, "two", "words"], { cwd: scratchFolder() }).done;
    expect((await done).json).toMatchObject({
      status: "partial",
      value: ["two words", false, null],
      failures: [{ label: "B?" }],
    });
    expect((await project.resume()).value).toEqual(["two words", false, null]);
  });
});

describe("approvals", () => {
  const removing = (turn) =>
    turn.prompt === "other"
      ? echo(turn)
      : turn.step === 0
        ? calls(["run_command", { command: "rm -r a" }], ["run_command", { command: "rm -r b" }])
        : turn.results.join("|");

  test("a request blocks only its own agent, holds no slot, and is decided one action at a time", async () => {
    const project = await createProject({ files: { "a/file": "", "b/file": "", "c/file": "" }, respond: removing });
    const { done } = project.start(
      `const both = await Promise.all([agent("tidy"), agent("other")]); return [...both, (await job("rm -r c")).ok];`,
      "--concurrency",
      "1",
    );
    const [first] = await project.inbox();
    expect(first).toMatchObject({
      kind: "approval",
      label: "tidy",
      text: expect.stringMatching(/^run: rm -r a\n.*deletes recursively/),
    });
    await expect
      .poll(async () => (await project.cli("show", "last")).stdout)
      .toMatch(/input-required .* tidy\n.* completed .* other/);
    expect(project.has("a")).toBe(true);
    await project.cli("approve", first.id);
    await project.cli("deny", (await project.inbox())[0].id, "keep", "it");
    await project.cli("approve", (await project.inbox())[0].id);
    expect((await done).json).toMatchObject({
      status: "completed",
      value: [expect.stringMatching(/^Exit code: 0\n\|Denied: a person denied it \("keep it"\)/), "<other>", true],
    });
    expect(["a", "b", "c"].map(project.has)).toEqual([false, true, false]);
    expect(project.model.turns).toHaveLength(3);
  });

  test.runIf(HAS_TERMINALS)(
    "on a terminal that cannot be redrawn they are asked between the lines, like questions",
    async () => {
      const project = await createProject({
        files: {
          "a/file": "",
          "script.js": `return [(await job("rm -r a")).ok, await ask("Which?", { choices: ["left", "right"] })];`,
        },
      });
      const terminal = openTerminal(project, ["run", "script.js"], { env: { TERM: "dumb" } });
      for (const [prompt, reply, next] of [
        ["Type y or n", "y", "Type your answer"],
        ["Type your answer", "2", "completed."],
      ]) {
        await terminal.shows(prompt);
        await expect
          .poll(() => terminal.bytes.includes(next) || !terminal.press(`${reply}\n`), { interval: 1000 })
          .toBe(true);
      }
      expect(await terminal.exited).toBe(0);
      expect((await report(project)).value).toEqual([true, "right"]);
    },
  );
});

describe("steering", () => {
  test("Ctrl-C pauses at once, the call in flight is kept, and a job goes on", async () => {
    const hold = holding(({ prompt }) => prompt === "first");
    const project = await createProject({ respond: hold.respond });
    const { child, done } = project.start(`
      const built = job("echo launched >> launches; until [ -e go ]; do sleep 0.1; done");
      return [await agent("first"), await agent("second"), (await built).ok];`);
    await expect.poll(() => hold.held.length === 1 && project.has("launches")).toBe(true);
    child.kill("SIGINT");
    const paused = await done;
    expect(paused).toMatchObject({
      code: 4,
      json: { status: "paused" },
      stderr: expect.stringMatching(/Still running: 1 command.*\nTo continue it: stepflow resume/),
    });

    hold.open();
    await expect.poll(() => project.workerPid()).toBeUndefined();
    expect(project.model.prompts()).toEqual(["first"]);
    expect((await project.cli("runs", "--json")).json[0].status).toBe("paused");
    project.write({ go: "" });
    expect(await project.resume()).toMatchObject({ code: 0, value: ["<first>", "<second>", true] });
    expect([project.model.prompts(), project.read("launches")]).toEqual([["first", "second"], "launched\n"]);
  });

  test("pause works with the worker gone, and the limits of a running run can be changed", async () => {
    const project = await createProject({ ownHost: {} });
    await project.run(`await ask("Ready?"); return budget.total;`, "--detach");
    const [{ id }] = await project.inbox();
    await project.crash();
    expect((await project.cli("pause", "last", "--json")).json.status).toBe("paused");
    await project.resume("--detach");
    await project.resume("--detach", "--budget", "2k");
    await project.cli("answer", id, "yes");
    expect(await project.ended()).toMatchObject({ status: "completed", value: 2000 });
  });

  test("what is decided during a pause holds in the pass that an edited script begins", async () => {
    const project = await createProject({ files: { "a/file": "" } });
    const script = `return Promise.all([ask("Name?"), job("rm -r a"), job("echo >> launches; sleep 600", { label: "long" })]);`;
    await project.run(script, "--detach");
    const items = await project.inbox(2);
    await expect.poll(() => project.has("launches")).toBe(true);
    await project.cli("pause", "last");
    for (const { id, kind } of items) await project.cli(kind === "question" ? "answer" : "deny", id, "mine");
    await project.cli("skip", "last", "long");
    project.write({ "script.js": `${script} // edited` });
    expect((await project.resume("--script", "script.js")).value).toMatchObject([
      "mine",
      { error: expect.stringContaining("denied") },
      { error: "It was skipped." },
    ]);
    await project.cli("retry", "last", "Name?");
    await project.inbox(2);
    expect(project.read("launches")).toBe("\n");
  });

  test("a message reaches an agent before it ends, once", async () => {
    const hold = holding(
      ({ step }) => step === 0,
      ({ last }) => `heard ${last}`,
    );
    const project = await createProject({ respond: hold.respond });
    const { done } = project.start(`return agent("work");`);
    await expect.poll(() => hold.held.length).toBe(1);
    await project.cli("send", "last", "work", "use", "tabs");
    hold.open();
    expect((await done).json.value).toBe("heard use tabs");
    expect(project.model.turns).toHaveLength(2);
    expect(await project.cli("send", "last", "work", "late")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("has already ended"),
    });
  });

  test("skip gives up a working agent, a queued one and a job, and the run is partial", async () => {
    const hold = holding(({ prompt }) => prompt === "stuck");
    const project = await createProject({ respond: hold.respond });
    const { done } = project.start(
      `return Promise.all([agent("stuck"), agent("queued"), agent("fine"), job("sleep 600 & echo $! > pid; wait", { label: "build" })]);`,
      "--concurrency",
      "1",
    );
    await expect.poll(() => hold.held.length === 1 && project.has("pid")).toBe(true);
    for (const task of ["queued", "build", "stuck"]) await project.cli("skip", "last", task);
    const { json } = await done;
    expect(json).toMatchObject({
      status: "partial",
      value: [null, null, "<fine>", { ok: false, error: "It was skipped." }],
    });
    expect([json.failures.length, project.model.prompts(), isAlive(Number(project.read("pid")))]).toEqual([
      3,
      ["stuck", "fine"],
      false,
    ]);
  });

  test("retry drops the call that an agent hangs on, and runs a failed one again while the run goes on", async () => {
    let asked = 0;
    const hold = holding(
      ({ step }) => step === 1 && ++asked === 1,
      (turn) => (turn.prompt === "hangs" && turn.step === 0 ? call("list_directory", {}) : failingOn("flaky")(turn)),
    );
    const project = await createProject({ respond: hold.respond });
    await project.run(`return [await agent("hangs"), await agent("flaky"), await ask("Done?")];`, "--detach");
    await expect.poll(() => hold.held.length).toBe(1);
    await project.cli("retry", "last", "hangs");
    await project.inbox();
    project.model.respond = echo;
    await project.cli("retry", "last", "flaky");
    await project.cli("answer", (await project.inbox())[0].id, "yes");
    expect(await project.ended()).toMatchObject({ status: "completed", value: ["<hangs>", "<flaky>", "yes"] });
    expect(project.model.turns.map(({ prompt, step }) => `${prompt} ${step}`)).toEqual([
      "hangs 0",
      "hangs 1",
      "hangs 1",
      "flaky 0",
      "flaky 0",
    ]);
  });
});
