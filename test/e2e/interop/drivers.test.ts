// The contract that an agent keeps, whatever drives it.
import { describe, expect, test } from "vitest";
import { call, holding, httpError } from "../../support/model.js";
import { cliConfig } from "../../support/programs.js";
import { createProject, kill } from "../../support/project.js";

const DRIVERS = { "the built-in loop": [], "a coding CLI": ["--model", "acp/mine"] };
const ROLES = { ".claude/agents/hasty.md": "---\nname: hasty\ndescription: Quick\nmaxTurns: 2\n---\nBe quick." };

/** Answers each agent by the first word in capitals of its task. */
const byTask = (tasks) => (turn) => tasks[/TASK_(\w+)/.exec(turn.prompt)[1]](turn);
const once = (first) => (turn) => (turn.step === 0 ? first : `Saw: ${turn.results[0]}`);

describe.each(Object.entries(DRIVERS))("%s", (_name, flags) => {
  const start = async (tasks, script, more) => {
    const project = await createProject({ config: cliConfig(), respond: byTask(tasks), ...more });
    return { project, ...project.start(script, ...flags) };
  };

  test("works with tools, repairs an answer, keeps to its role and limits, and is counted", async () => {
    const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    const { project, done } = await start(
      {
        write: once(call("write_file", { path: "made.txt", content: "made" })),
        count: ({ step }) => (step === 0 ? '{"n": "two"}' : '{"n": 2}'),
        never: () => '{"m": 2}',
        overstep: once(call("write_file", { path: "forbidden.txt", content: "" })),
        loop: ({ message }) =>
          message.includes("all of your steps") ? "Unfinished." : call("run_command", { command: "true" }),
        fail: () => httpError(400, "no can do"),
      },
      `const schema = ${JSON.stringify(schema)};
      return Promise.all([
        agent("TASK_write", { label: "write" }),
        agent("TASK_count", { schema }),
        agent("TASK_never", { schema, label: "never" }),
        agent("TASK_overstep", { agentType: "explore" }),
        agent("TASK_loop", { agentType: "hasty", label: "loop" }),
        agent("TASK_fail", { label: "fail" }),
      ].map((call) => call.catch(() => null)));`,
      { files: ROLES },
    );
    const { code, json } = await done;

    expect(code).toBe(3);
    expect(json.value).toEqual([
      expect.stringMatching(/^Saw: Wr/),
      { n: 2 },
      null,
      expect.stringMatching(/^Saw: (Denied|Error)/),
      "Unfinished.",
      null,
    ]);
    expect(Object.fromEntries(json.failures.map(({ label, error }) => [label, error]))).toEqual({
      never: expect.stringContaining("No answer fitted the schema in 3 attempts"),
      loop: expect.stringContaining("limit of 2 steps"),
      fail: expect.stringContaining("no can do"),
    });
    expect([project.read("made.txt"), project.has("forbidden.txt")]).toEqual(["made", false]);
    const answered = project.model.turns.filter(({ prompt }) => !prompt.includes("TASK_fail"));
    expect(json.usage).toMatchObject({ inputTokens: answered.length * 100, outputTokens: answered.length * 10 });
    expect((await project.cli("show", "last", "write")).stdout).toMatch(/made\.txt[^]*Saw: Wr/);
  });

  test("waits for a person's approval without a slot, and takes a message", async () => {
    const remove = (folder) => (turn) =>
      turn.message.includes("Say hello") ? "Hello." : once(call("run_command", { command: `rm -r ${folder}` }))(turn);
    const project = await createProject({
      files: { "a/file": "", "b/file": "" },
      config: cliConfig(),
      respond: byTask({ a: remove("a"), b: remove("b") }),
    });
    const script = `return Promise.all(["a", "b"].map((label) => agent("TASK_" + label, { label })));`;
    const { done } = project.start(script, "--concurrency", "1", ...flags);
    const [a, b] = (await project.inbox(2)).toSorted((one, other) => one.label.localeCompare(other.label));
    expect([a.text, project.has("a")]).toEqual([expect.stringContaining("rm -r a"), true]);

    await project.cli("send", "last", "a", "Say hello");
    await Promise.all([project.cli("approve", a.id), project.cli("deny", b.id)]);
    expect((await done).json.value).toEqual(["Hello.", expect.stringMatching(/^Saw: Denied/)]);
    expect([project.has("a"), project.has("b")]).toEqual([false, true]);
  });

  test("pauses with no command running, and keeps its request for approval", async () => {
    const remove = once(call("run_command", { command: "rm -r a" }));
    const { project, child, done } = await start({ remove }, `return agent("TASK_remove");`, {
      files: { "a/file": "" },
    });
    const [{ id }] = await project.inbox();
    child.kill("SIGINT");
    expect(await done).toMatchObject({ code: 4, stderr: expect.not.stringContaining("Still running") });

    await expect.poll(() => project.workerPid()).toBeUndefined();
    await project.cli("approve", id);
    expect((await project.resume()).code).toBe(0);
    expect(project.has("a")).toBe(false);
  });

  test("goes on from its last step after the worker is killed", async () => {
    const work = ({ step }) => (step < 2 ? call("run_command", { command: `echo ${step} >> steps` }) : "Done.");
    const hold = holding(({ step }) => step === 1, work);
    const { project, done } = await start({ work: hold.respond }, `return agent("TASK_work");`);
    await expect.poll(() => hold.held.length).toBe(1);
    kill(project.workerPid());
    await expect.poll(() => hold.held.length).toBe(2);
    hold.open();

    expect((await done).json).toMatchObject({ status: "completed", value: "Done." });
    expect(project.read("steps")).toBe("0\n1\n");
    expect(project.model.turns.map(({ step }) => step)).toEqual([0, 1, 1, 2]);
  });
});
