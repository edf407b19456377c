import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, echo, failingOn, holding, httpError } from "../../support/model.js";
import { createProject } from "../../support/project.js";

/** Resumes with an edited script, and gives the run with the prompts that it sent. */
async function resumeWith(project, source, ...flags) {
  project.model.turns.length = 0;
  project.write({ "script.js": source });
  return { ...(await project.resume("--script", "script.js", ...flags)), prompts: project.model.prompts() };
}

test("of 100 agents 2 fail: resume runs those and what depends on them, and a call put in front runs alone", async () => {
  const script = `
    const answers = await parallel(Array.from({ length: 100 }, (_, n) => () => agent("module " + n)));
    return agent("sum up " + answers.filter(Boolean).length);`;
  const causes = { "module 13": "unlucky", "module 77": "too loud" };
  const project = await createProject({
    respond: (turn) => (causes[turn.prompt] ? httpError(400, causes[turn.prompt]) : echo(turn)),
  });
  const first = await project.run(script);
  expect(first).toMatchObject({ code: 3, status: "partial", value: "<sum up 98>", agents: { failed: 2 } });
  expect(first.stderr).toMatch(/2 failures:\n.*module 13.*unlucky.*\n.*module 77.*too loud/);

  project.model.respond = echo;
  project.model.turns.length = 0;
  expect(await project.resume()).toMatchObject({ code: 0, value: "<sum up 100>", agents: { total: 101, reused: 98 } });
  expect(project.model.prompts().toSorted()).toEqual(["module 13", "module 77", "sum up 100"]);

  expect(await resumeWith(project, `await agent("one more");${script}`)).toMatchObject({
    code: 0,
    prompts: ["one more"],
    agents: { total: 102, reused: 101 },
    usage: { outputTokens: 103 * 10 },
  });
});

test("a job that really changes a file makes the later jobs run again, and one that does not makes none", async () => {
  const project = await createProject();
  const script = (write) => `
    await agent("before");
    await job(${JSON.stringify(write)});
    const { output } = await job("cat data.txt; echo read >> $HOME/reads");
    return [output, await agent("after")];`;
  await project.run(script("echo one > data.txt"));
  expect(await resumeWith(project, script("printf 'one\\n' > data.txt"))).toMatchObject({
    value: ["one\n", "<after>"],
    prompts: [],
  });
  expect(await resumeWith(project, script("echo two > data.txt"))).toMatchObject({
    value: ["two\n", "<after>"],
    prompts: [],
  });
  expect(await resumeWith(project, script("echo two > data.txt"))).toMatchObject({
    value: ["two\n", "<after>"],
    prompts: [],
  });
  expect((await resumeWith(project, script("echo one > data.txt"))).value).toEqual(["one\n", "<after>"]);
  expect(readFileSync(join(project.home, "reads"), "utf8")).toBe("read\n".repeat(3));
});

test("an agent's edit on a retry makes a later job run again, even across a stop", async () => {
  const project = await createProject({ files: { "state.txt": "broken" }, respond: failingOn("mend") });
  const script = `await agent("other"); if (await agent("mend")) await agent("think"); return (await job("cat state.txt")).output;`;
  expect((await project.run(script)).value).toBe("broken");

  const hold = holding(
    ({ prompt }) => prompt === "think",
    (turn) =>
      turn.prompt === "mend" && turn.step === 0
        ? call("write_file", { path: "state.txt", content: "mended" })
        : echo(turn),
  );
  project.model.respond = hold.respond;
  await project.resume("--detach");
  await expect.poll(() => hold.held.length).toBe(1);
  await project.cli("stop", "last");
  hold.open();
  expect(await project.resume()).toMatchObject({ code: 0, value: "mended" });
});

test("--rerun discards one result, and resume says that the script has changed", async () => {
  let asked = 0;
  const project = await createProject({
    respond: ({ prompt, step }) => `${prompt}${++asked}.${step}`,
  });
  const script = `return [await agent("a"), await agent("b", { label: "second" }), await agent("c")];`;
  await project.run(script);
  project.write({ "script.js": `${script} // edited` });
  const run = await project.resume("--rerun", "second");
  expect(run).toMatchObject({ code: 0, value: ["a1.0", "b4.0", "c3.0"], usage: { outputTokens: 40 } });
  expect(run.stderr).toMatch(/script.js has changed.*--script script.js/);
  expect((await project.resume()).value).toEqual(run.value);
  expect(await project.resume("--rerun", "nothing")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("There is no task"),
  });
  expect(await resumeWith(project, "return (")).toMatchObject({ code: 2 });
  expect((await project.cli("show", "last", "--json")).json.status).toBe("completed");
});

test("items that make the same calls keep their own results when a label or the order changes", async () => {
  let asked = 0;
  const project = await createProject({ respond: ({ prompt }) => `${prompt}${++asked}` });
  const script = (items, label) =>
    `return pipeline(${JSON.stringify(items)}, (item) => agent(item), () => agent("same", { label: "${label}" }));`;
  const { value } = await project.run(script(["x", "y"], "old"));
  expect(await resumeWith(project, script(["y", "x"], "new"))).toMatchObject({
    value: value.toReversed(),
    prompts: [],
  });
});

test("--all resumes every interrupted run, and no other", async () => {
  const hold = holding(({ prompt }) => prompt !== "done");
  const project = await createProject({ respond: hold.respond, ownHost: {} });
  await project.run(`return agent("done");`);
  for (const [index, name] of ["a", "b"].entries()) {
    await project.run(`return agent("${name}");`, "--detach");
    await expect.poll(() => hold.held.length).toBe(index + 1);
  }
  await project.crash();
  hold.open();
  const { code, json } = await project.cli("resume", "--all", "--json");
  expect([code, json.map(({ value }) => value)]).toEqual([0, ["<a>", "<b>"]]);
});

test("with a low history limit, agents, failures, jobs, sleeps and questions give the same result, each paid once", async () => {
  const script = `
    const slow = agent("slow");
    const colour = ask("Colour?", { choices: ["red", "blue"] });
    const nap = sleep(3000).then(() => "rested");
    const rows = await pipeline([1, 2, 3, 4, 5, 6],
      (n) => agent(n === 3 ? "bad" : "item " + n),
      async (text, n) => [text, (await job("echo " + n + " | tee -a launches")).output],
      async (row) => { await sleep(100); log("row " + row[1].trim()); return [...row, await agent("same")]; });
    return [rows, await colour, await nap, await slow, await ask("Nobody?", { default: "no", timeoutMs: 200 }), budget.spent()];`;
  async function play(limit) {
    const hold = holding(({ prompt }) => prompt === "slow", failingOn("bad"));
    const project = await createProject({ respond: hold.respond, ownHost: { history_limit: limit } });
    const { done } = project.start(script);
    const [question] = await project.inbox();
    await expect.poll(() => project.model.prompts().filter((prompt) => prompt === "same").length).toBe(5);
    await project.cli("answer", question.id, "blue");
    hold.open();
    const { json, code, stderr } = await done;
    const [started] = (await project.temporal("show")).events;
    return {
      wasContinued: Boolean(started.workflowExecutionStartedEventAttributes.continuedExecutionRunId),
      outcome: [code, json.value, json.agents, json.failures, json.usage],
      paid: [
        project.model.prompts().toSorted(),
        project.read("launches").split("\n").toSorted(),
        stderr.match(/row \d|Question/g).toSorted(),
      ],
    };
  }
  const [whole, pieced] = await Promise.all([play(5000), play(20)]);
  expect([whole.wasContinued, pieced.wasContinued]).toEqual([false, true]);
  expect(pieced.outcome).toEqual(whole.outcome);
  expect(pieced.paid).toEqual(whole.paid);
  expect(whole.outcome[1].slice(1)).toEqual(["blue", "rested", "<slow>", "no", 11 * 110]);
});
