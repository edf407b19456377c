import { expect, test } from "vitest";
import { errorsOf, FAILS, FAILURE, inTurn, labelsOf, promptOf, testBundled } from "../../support/script.js";

test("a command that passes costs no agent", async () => {
  const run = await testBundled("fix", { args: "make" });
  expect(run).toMatchObject({ status: "completed", result: "`make` passes already." });
  expect(labelsOf(run)).toEqual(["pinCheck make", "run 1: make"]);
});

test("it goes on until the command passes, and shows each agent the output and the last five attempts", async () => {
  const run = await testBundled("fix", {
    args: { command: "make", advice: "Look at the parser." },
    answers: {
      "run 8: make": { exitCode: 0 },
      "run *": ({ label }) => ({ exitCode: 2, output: `output of ${label}` }),
      "fix *": ({ label }) => `did ${label}`,
    },
  });
  expect(run.status).toBe("completed");
  expect(run.result).toMatch(/^`make` passes\.\n\nRound 1: did fix 1\n.*Round 7: did fix 7$/s);
  const prompt = promptOf(run, "fix 7");
  expect(prompt).toMatch(/It exits with 2\..*output of run 7.*Look at the parser.*must stay as they are/s);
  expect(prompt.match(/(?<=Round )\d/g)).toEqual(["2", "3", "4", "5", "6"]);
});

test("a command that times out gets an agent, and changeTests reaches both the check and the prompt", async () => {
  const run = await testBundled("fix", {
    args: { command: "make", timeoutMs: 1000, changeTests: true },
    answers: { "run *": inTurn({ $afterMs: 2000 }, { exitCode: 0 }) },
  });
  expect(run).toMatchObject({ status: "partial", result: expect.stringContaining("passes.") });
  expect(promptOf(run, "fix 1")).toMatch(/timed out.*Do not delete, skip or weaken/s);
  expect(run.calls[1].options).toMatchObject({ changeTests: true, timeoutMs: 1000 });
});

test.each([
  ["its rounds are used up", { "run *": FAILS }, /still fails, and maxRounds \(2\) is used up/, 2],
  ["only a changed check passes", { "run *": { ok: false, exitCode: 0 } }, /because the check was changed/, 2],
  ["an agent fails", { "run *": FAILS, "fix 1": FAILURE }, /The agent of round 1 failed/, 1],
  ["the command cannot be started", { "run *": { $fail: "It is denied." } }, /It is denied/, 0],
  ["the check cannot be pinned", { "pinCheck make": { $fail: "No git." } }, /No git/, 0],
])("it fails if %s", async (_what, answers, reason, agents) => {
  const run = await testBundled("fix", { args: { command: "make", maxRounds: 2 }, answers });
  expect(run).toMatchObject({ status: "failed", result: null, unusedAnswers: [] });
  expect(errorsOf(run).at(-1)).toMatch(reason);
  expect(labelsOf(run, "agent")).toHaveLength(agents);
});
