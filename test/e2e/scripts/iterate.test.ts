import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { answer, call } from "../../support/model.js";
import { createProject } from "../../support/project.js";

/** QA always claims that all is done. The developer of round 2 writes the file that the check wants. */
function team({ prompt, step }) {
  if (prompt.startsWith("You are the planner")) {
    // Step Code's shape, which the schema that the model is shown does not have.
    const taskSpecification = [{ task: "Write it" }];
    return answer({ objective: "goal", taskSpecification, preservationConstraints: [], validationRequirements: [] });
  }
  if (prompt.startsWith("You are QA"))
    return answer({ verifiedBehaviors: [], unresolvedGaps: [], prioritizedTaskScope: [], specCoverage: 1 });
  if (prompt.includes("This is round 2") && step === 0) return call("write_file", { path: "out/done", content: "" });
  return answer({ filesChanged: [], selfTestsPassed: [], selfTestsFailed: [], designDecisions: [], handoff: "" });
}

test("it goes on until its real check passes, and writes each round once to an evidence file inside the workspace", async () => {
  const project = await createProject({ respond: team });
  const run = await project.run(`
    const loop = (more) => iterate({ spec: "Build it", check: "ls out/done", artifactPath: "out", ...more });
    await loop({ evidencePath: "../outside" }).catch(() => {});
    return [await loop({ evidencePath: "notes/rounds.jsonl" }), await loop({})];`);
  expect(run.failures).toMatchObject([{ error: expect.stringContaining("outside the workspace") }]);
  expect(run).toMatchObject({
    agents: { total: 9 },
    value: [
      { status: "completed", evidence: [{ check: { output: expect.stringContaining("No such file") } }, {}] },
      { status: "completed", iterations: 1 },
    ],
  });
  await project.resume();
  const roundsIn = (text) =>
    text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  expect(roundsIn(project.read("notes/rounds.jsonl"))).toEqual(run.value[0].evidence);
  expect(roundsIn(readFileSync(project.record(run.runId, "evidence.jsonl"), "utf8"))).toEqual(run.value[1].evidence);
});
