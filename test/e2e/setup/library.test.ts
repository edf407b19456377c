import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../support/machine.js";
import { call, echo, holding, httpError } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const [, ANSWERING, TALKING] = [
  ...readFileSync(join(ROOT, "docs/library.md"), "utf8").matchAll(/```js\n(.*?)```/gs),
].map(([, program]) => program);

const HELPERS = `
  import * as stepflow from "stepflow";
  const refusal = async (call) => {
    try { await call(); } catch (error) { return error instanceof stepflow.UsageError ? error.message : error.stack; }
  };
  const statesAre = async (run, expected) => {
    for (const start = Date.now(); ; await new Promise((resolve) => setTimeout(resolve, 50))) {
      const states = (await run.tasks()).map(({ state }) => state).join();
      if (states === expected) return;
      if (Date.now() - start > 60_000) throw new Error(states + " is not " + expected);
    }
  };
  const seen = {};`;

/** `program` runs a module that imports the built package, and gives its output once it has exited by itself. */
async function projectWithLibrary(options) {
  const project = await createProject(options);
  mkdirSync(join(project.dir, "node_modules"));
  symlinkSync(ROOT, join(project.dir, "node_modules/stepflow"));
  async function program(source) {
    project.write({ "program.mjs": source });
    const { code, stdout, stderr } = await project.spawn([], { cli: "program.mjs" }).done;
    expect([code, stderr]).toEqual([0, ""]);
    return stdout;
  }
  const seenBy = async (body) => JSON.parse(await program(`${HELPERS}\n${body}\nconsole.log(JSON.stringify(seen));`));
  const json = async (...args) => (await project.cli(...args, "--json")).json;
  return { ...project, program, seenBy, json };
}

test("the manual's program answers, approves and denies, and the library reads what the commands print", async () => {
  const { program, seenBy, json } = await projectWithLibrary({
    files: {
      "release.js": `
        const target = await ask("Where to?", { choices: ["Staging", "Production"] });
        const [built, wiped] = await parallel([job("echo built", { label: "build" }), job("echo wiped", { label: "wipe" })]);
        return [target, built.ok, wiped?.ok ?? false, await agent("Notes", { label: "notes" })].join();`,
    },
  });
  expect(await program(ANSWERING)).toBe("Staging,true,false,<Notes>\n");

  const seen = await seenBy(`
    const run = stepflow.openRun("last");
    const cwd = process.cwd();
    process.chdir("/");
    seen.members = Reflect.ownKeys(run).filter((key) => typeof run[key] !== "function");
    seen.exports = Object.keys(stepflow);
    seen.report = run.report();
    seen.tasks = await run.tasks();
    seen.task = await run.task("notes");
    seen.transcript = await run.transcript("notes");
    seen.runs = await stepflow.listRuns({ cwd, status: seen.report.status, script: "release.js", since: "1h" });
    seen.none = await stepflow.listRuns({ cwd, status: ["running", "paused"] });
    seen.refusals = await Promise.all([
      () => stepflow.startRun("audit", { rehearsal: true }),
      () => stepflow.startRun("audit", { cwd: "nowhere" }),
      () => stepflow.startRun("audit", "src"),
      () => stepflow.resumeRun(),
      () => stepflow.openRun("nothing", { cwd }),
      () => stepflow.listRuns({ status: "done" }),
      () => stepflow.startSession({ rehearse: true }),
      () => run.transcript("nothing"),
      () => run.approve({ id: "a" }),
      () => run.send("notes", "x".repeat(2 ** 20 + 1)),
      () => run.skip("notes"),
    ].map(refusal));`);
  expect(seen.members).toEqual(["id"]);
  expect(seen.exports.join(" ")).toBe(
    "UsageError listRuns listSessions openRun openSession resumeRun resumeSession startRun startSession",
  );
  expect(seen.report).toEqual(await json("show", "last"));
  expect(seen.report.refusals).toMatchObject([{ label: "wipe", reason: expect.stringContaining("Only the build") }]);
  expect(seen.task).toEqual(await json("show", "last", "notes"));
  expect(seen.tasks.map(({ kind }) => kind)).toEqual(["question", "job", "job", "agent"]);
  expect({ ...seen.tasks[3], transcript: seen.transcript }).toEqual(seen.task);
  expect(seen.transcript.map(({ kind }) => kind)).toEqual(["start", "reply", "end"]);
  expect([seen.runs, seen.none]).toEqual([await json("runs"), []]);
  expect(seen.runs).toHaveLength(1);
  expect(seen.refusals).toEqual(
    [
      /^There is no option "rehearsal".* rehearse,/,
      /^The option cwd: must be a folder that exists/,
      /^The options must be an object/,
      /^The first argument must be text/,
      /^There is no run "nothing"/,
      /^--status cannot be "done"/,
      /^There is no option "rehearse"/,
      /^There is no task "nothing"/,
      /^The argument "id" must be a string/,
      /^A message may have 1 MiB/,
      /^"notes" has already ended/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("a program steers tasks, settles only its own run's items, and exits while a run goes on", async () => {
  let tries = 0;
  const { respond } = holding(
    ({ prompt, last }) => prompt === "Stuck" || last === "Slow",
    ({ prompt, last }) => (prompt === "Flaky" && ++tries === 1 ? httpError(400, "no can do") : last),
  );
  const { seenBy, json } = await projectWithLibrary({
    respond,
    files: {
      "three.js": `return parallel(["Slow", "Stuck", "Flaky"].map((label) => agent(label, { label })));`,
      "asks.js": `return ask("Go on?");`,
    },
  });
  const seen = await seenBy(`
    const [run, other] = await Promise.all([stepflow.startRun("three.js"), stepflow.startRun("asks.js")]);
    await statesAre(run, "working,working,failed");
    await run.send("Slow", "Be brief");
    await run.retry("Slow");
    await run.skip("Stuck");
    seen.first = await run.result();
    await run.retry("Flaky");
    seen.second = await run.result();

    await statesAre(other, "input-required");
    seen.inbox = await other.inbox();
    seen.foreign = await refusal(() => run.answer(seen.inbox[0].id, "No"));
    seen.halted = [(await other.pause()).status, (await other.stop()).status];
    await statesAre(await stepflow.resumeRun(other.id), "input-required");`);
  expect(seen.first).toMatchObject({ status: "partial", value: ["Be brief", null, null] });
  expect(seen.second).toMatchObject({ value: ["Be brief", null, "Flaky"], agents: { reused: 1 } });
  expect(seen.halted).toEqual(["paused", "stopped"]);
  expect(seen.foreign).toMatch(/^Nothing waits under the id/);
  const [{ runId }] = seen.inbox;
  expect(await json("inbox", runId)).toEqual([{ ...seen.inbox[0], id: expect.any(String) }]);
  expect((await json("show", runId)).status).toBe("waiting");
});

test("a program talks to a session, answers its run, and continues it from another process", async () => {
  let isDown = true;
  const { program, seenBy, json, model } = await projectWithLibrary({
    respond(turn) {
      if (!turn.isMain) return echo(turn);
      if (turn.message.includes("Fragile") && isDown) {
        isDown = false;
        return httpError(400, "no can do");
      }
      if (!turn.message.includes("Survey")) return `Answer ${turn.step + 1}`;
      return turn.stepsSinceMessage === 0 ? call("workflow", { script: 'return ask("Which?");' }) : turn.last;
    },
  });
  expect(await program(TALKING)).toBe("Answer 1 Answer 2\n");
  expect(model.turns.at(-1).message).toMatch(/this error\?.*<stepflow-data>\nENOENT/s);

  const seen = await seenBy(`
    const session = stepflow.openSession("last");
    seen.members = Reflect.ownKeys(session).filter((key) => typeof session[key] !== "function");
    seen.both = (await Promise.all([session.send("One"), session.send("Two")])).map(({ value }) => value);
    seen.refusals = await Promise.all([
      () => session.send(" "),
      () => session.send("Look", { agent: "nobody" }),
      () => session.send("Look", { role: "explore" }),
      () => session.send("nothing", "Hurry"),
    ].map(refusal));
    seen.role = (await session.send("Look", { agent: "explore" })).value;
    seen.failed = (await session.send("Fragile")).status;
    seen.resumed = (await (await stepflow.resumeSession(session.id)).result()).status;

    await session.send("Survey", { ultraloop: true, detach: true });
    seen.events = [];
    for await (const event of session.events()) {
      seen.events.push([event.runId, event.type]);
      if (event.type === "inbox") await session.answer(event.item.id, "The second");
    }
    seen.report = await session.result();
    seen.sessions = await stepflow.listSessions();
    seen.tasks = (await session.tasks()).map(({ kind }) => kind);
    seen.stopped = await session.stop();`);
  expect(seen).toMatchObject({
    members: ["id"],
    both: ["Answer 3", "Answer 4"],
    refusals: [/is empty/, /"nobody"/, /no option "role"/, /no task "nothing"/].map((one) =>
      expect.stringMatching(one),
    ),
    role: "<Look>",
    failed: "failed",
    resumed: "completed",
    report: { status: "completed", value: expect.stringContaining("The second") },
    stopped: seen.report,
    tasks: ["agent", "agent", "run"],
  });
  const { sessionId, runId } = seen.report;
  expect(seen.events).toContainEqual([runId, "inbox"]);
  expect(seen.events.filter(([, type]) => type === "stint.started" || type === "unauthorized")).toEqual([
    [sessionId, "stint.started"],
  ]);
  expect(seen.report).toEqual(await json("show", sessionId));
  expect(seen.sessions).toMatchObject([{ sessionId, title: "Where is the config read?", turns: 8, status: "idle" }]);
});
