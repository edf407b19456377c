import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { answer, call } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const roundOf = (prompt) => Number(/This is round (\d+)/.exec(prompt)[1]);

/** QA claims each round's coverage in turn. The developer of round `mendsIn` writes the file that the check wants. */
const team =
  ({ coverages, objectives = [], mendsIn }) =>
  ({ prompt, step }) => {
    const round = roundOf(prompt);
    if (prompt.startsWith("You are the planner")) {
      return answer({
        objective: objectives[round - 1] ?? `goal ${round}`,
        taskSpecification: "",
        preservationConstraints: [],
        validationRequirements: [],
      });
    }
    if (prompt.startsWith("You are QA")) {
      return answer({
        verifiedBehaviors: [],
        unresolvedGaps: [],
        prioritizedTaskScope: [],
        specCoverage: coverages[round - 1] ?? coverages.at(-1),
      });
    }
    if (round === mendsIn && step === 0) return call("write_file", { path: "out/done", content: "" });
    return answer({ filesChanged: [], selfTestsPassed: [], selfTestsFailed: [], designDecisions: [], handoff: "" });
  };

test.each([
  ["coverage_target", { coverages: [0.4, 0.95] }, { maxIterations: 2 }, 2],
  ["empty_objective", { coverages: [0.4], objectives: ["first", " "] }, {}, 1],
  ["stagnation", { coverages: [0.5, 0.3, 0.5] }, { stagnationLimit: 2, maxIterations: 3 }, 3],
  ["max_iterations", { coverages: [0.1, 0.2] }, { maxIterations: 2 }, 2],
])("it stops for %s", async (stopReason, script, options, iterations) => {
  const project = await createProject({ respond: team(script) });
  const run = await project.run(`return iterate(${JSON.stringify({ spec: "Build it", ...options })});`);
  const isDone = stopReason === "coverage_target";
  expect(run).toMatchObject({
    status: isDone ? "completed" : "partial",
    value: { stopReason, iterations, status: isDone ? "completed" : "stopped" },
  });
  const lines = readFileSync(project.record(run.runId, "evidence.jsonl"), "utf8").trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual(run.value.evidence);
  expect(run.value.evidence.map(({ specCoverage }) => specCoverage)).toEqual(script.coverages.slice(0, iterations));
});

test("it does not complete while its check fails, whatever QA claims, and the planner sees why", async () => {
  const script = `return iterate({ spec: "Build it", check: "ls out/done", artifactPath: "out", evidencePath: "notes/rounds.jsonl", stagnationLimit: 9, maxIterations: args });`;
  const project = await createProject({ respond: team({ coverages: [1], mendsIn: 7 }) });
  expect(await project.run(script, "--args", "2")).toMatchObject({
    status: "partial",
    value: { status: "stopped", stopReason: "max_iterations", specCoverage: 1 },
    failures: [{ error: expect.stringContaining("its check fails") }],
  });

  project.write({ "notes/rounds.jsonl": "" });
  const run = await project.run(script, "--args", "20");
  expect(run).toMatchObject({ code: 0, value: { status: "completed", iterations: 7 } });
  expect(run.value.evidence.map(({ coverageDelta, check }) => [coverageDelta, check.ok]).slice(-2)).toEqual([
    [0, false],
    [0, true],
  ]);
  const { prompt } = project.model.turns.findLast((turn) => turn.prompt.startsWith("You are the planner"));
  expect(prompt).toMatch(/Build it.*No such file/s);
  expect(prompt.match(/(?<="iteration":)\d/g)).toEqual(["2", "3", "4", "5", "6"]);
  await project.resume();
  expect(project.read("notes/rounds.jsonl").trim().split("\n")).toHaveLength(7);
});

test("bad options are refused before any agent is paid for", async () => {
  const project = await createProject();
  const run = await project.run(
    `await parallel([{}, { spec: "a", maxIterations: 101 }, { spec: "a", evidencePath: "../outside" }].map((options) => () => iterate(options)));`,
  );
  expect(run.failures.map(({ error }) => error)).toEqual(
    [/needs a spec/, /from 1 to 100/, /outside the workspace/].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(project.model.turns).toEqual([]);
});
