import { describe, expect, test } from "vitest";
import { call, echo, httpError } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const fanOut = (count) => `return parallel(Array.from({ length: ${count} }, (_, n) => () => agent("a" + n)));`;
const answers = (count) => Array.from({ length: count }, (_, n) => `<a${n}>`);
const threeSteps = (turn) => (turn.step < 2 ? call("list_directory", {}) : echo(turn));
const repeatedCalls = ({ turns }) => turns.length - new Set(turns.map(({ prompt, step }) => `${prompt}/${step}`)).size;

test("a wall of 429s holds the whole run back, draws one request at a time, and loses no agent", async () => {
  const walls = [
    httpError(429, "Rate limit reached"),
    httpError(429, "You exceeded your current quota"),
    httpError(529, "Overloaded"),
  ];
  const held = () => project.events().filter(({ type }) => type === "run.held");
  let turnedAway = 0;
  const project = await createProject({
    respond(turn) {
      if (held().length >= 3) return threeSteps(turn);
      turnedAway++;
      return walls[held().length];
    },
  });
  const run = await project.run(fanOut(20), "--concurrency", "4");
  expect(run).toMatchObject({ code: 0, value: answers(20) });
  expect(turnedAway).toBeLessThanOrEqual(4 + 2);
  expect(held().map(({ until, at }) => until - at)).toEqual([1000, 2000, 4000]);
  expect(project.model.turns).toHaveLength(20 * 3 + turnedAway);
});

test("Retry-After is honoured, by a worker that starts after a crash too", async () => {
  const project = await createProject({ respond: () => httpError(429, "Later", { retryAfter: 3600 }) });
  const { output } = project.start(fanOut(3), "--concurrency", "1");
  await expect.poll(() => output.stderr).toContain("Holding back for 1 h 0 min");
  process.kill(project.workerPid(), "SIGKILL");
  await project.cli("skip", "last", "a2");
  await expect.poll(() => output.stderr).toMatch(/canceled +a2/);
  expect(project.model.turns).toHaveLength(1);
});

describe("a budget", () => {
  test("pauses the run within one call per agent, and raising it finishes the run with no call repeated", async () => {
    const project = await createProject({ respond: threeSteps });
    const script = `const all = await (async () => { ${fanOut(12)} })(); return [all, budget.total, budget.remaining()];`;
    const paused = await project.run(script, "--budget", "1k", "--concurrency", "4");
    expect(paused).toMatchObject({ code: 4, status: "paused", value: null, failures: [] });
    expect(paused.stderr).toMatch(/The budget of 1,000 tokens is spent\..*stepflow resume \S+ --budget \dk\n/s);
    const spent = project.model.turns.length * 110;
    expect(paused.usage.inputTokens + paused.usage.outputTokens).toBe(spent);
    expect(spent).toBeGreaterThanOrEqual(1000);
    expect(spent).toBeLessThanOrEqual(1000 + 4 * 110);

    expect((await project.resume()).code).toBe(4);
    expect(project.model.turns.length * 110).toBe(spent);
    expect(await project.resume("--budget", "5000")).toMatchObject({
      code: 0,
      value: [answers(12), 5000, 5000 - 36 * 110],
    });
    expect([project.model.turns.length, repeatedCalls(project.model)]).toEqual([36, 0]);
  });

  test("in dollars counts prices, and says so when a model has none", async () => {
    const project = await createProject();
    const unpriced = await project.run(fanOut(9), "--budget", "$5", "--concurrency", "1");
    expect(unpriced).toMatchObject({ code: 4, paused: { reason: expect.stringContaining("no known price") } });

    Object.assign(project.env, { OPENAI_BASE_URL: `${project.model.url}/v1`, OPENAI_API_KEY: "dummy" });
    const priced = await project.run(
      fanOut(9),
      "--budget",
      "$0.001",
      "--concurrency",
      "1",
      "--model",
      "openai/gpt-4.1",
    );
    // Each call costs $0.00028.
    expect(priced).toMatchObject({ code: 4, agents: { completed: 4 } });
  });
});

test("--max-agents lets that many finish, and then pauses without retrying what failed", async () => {
  const project = await createProject({
    respond: (turn) => (turn.prompt === "a1" ? httpError(400, "no") : echo(turn)),
  });
  const paused = await project.run(fanOut(5), "--max-agents", "3");
  expect(paused).toMatchObject({
    code: 4,
    agents: { total: 5, completed: 2, failed: 1 },
    paused: { flags: "--max-agents 6" },
  });
  expect(await project.resume("--max-agents", "5")).toMatchObject({ code: 3, value: answers(5).with(1, null) });
  expect(project.model.turns).toHaveLength(5);
});

describe("a conversation", () => {
  const isSummary = ({ system }) => system.startsWith("You are given the record");

  test("near the context window is compacted, and keeps its prompt", async () => {
    const project = await createProject({
      config: "[providers.step]\ncontext_window = 2000\n",
      files: { "big.txt": "line of text\n".repeat(600) },
      respond: (turn) =>
        isSummary(turn)
          ? "NOTES"
          : turn.last.includes("NOTES")
            ? `${turn.prompt}: done`
            : call("read_file", { path: "big.txt" }),
    });
    const run = await project.run(`return agent("study");`);
    expect(run).toMatchObject({ code: 0, value: "study: done", usage: { outputTokens: 30 } });
    const [, summary, after] = project.model.turns;
    expect(summary.prompt).toMatch(/^Task: study.*1\tline of text.*\[cut\].*600\tline of text/s);
    expect(after.results).toEqual([]);
  });

  test("that the provider finds too long is compacted, and a prompt that is too long by itself fails", async () => {
    const project = await createProject({
      files: { "big.txt": "line of text\n".repeat(600) },
      respond(turn) {
        if (turn.last.length > 4000) return httpError(400, "This model's maximum context length is 1000 tokens");
        return isSummary(turn)
          ? "NOTES"
          : turn.last.includes("NOTES")
            ? "done"
            : call("read_file", { path: "big.txt" });
      },
    });
    expect(await project.run(`return [await agent("study"), await agent("x".repeat(5000))];`)).toMatchObject({
      value: ["done", null],
      failures: [{ error: expect.stringContaining("The prompt is too long for the model") }],
    });
  });
});
