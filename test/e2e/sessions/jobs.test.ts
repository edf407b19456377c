import { expect, test } from "vitest";
import { mainAgent, mainTurns, toolResults } from "../../support/conversation.js";
import { matching } from "../../support/matching.js";
import { call, calls } from "../../support/model.js";
import { createProject, isAlive } from "../../support/project.js";

const until = (file) => `until [ -e ${file} ]; do sleep 0.1; done`;

test("a job is watched in batches, read by offset, and killed with its process tree", async () => {
  const command = `sleep 300 & echo $! >pid; { seq -f 'hit %g' 25; printf 'é%.0s' $(seq 13000); echo; } >all; cat all; ${until("more")}; echo hit late; wait`;
  const project = await createProject();
  const plan = mainAgent({
    Go: [call("job_start", { command, label: "server", watch: { pattern: "^hit", max_events: 2 } }), "Started."],
  });
  project.model.respond = (turn) => {
    const { message, stepsSinceMessage: step, last } = turn;
    if (message.includes("hit 1\n")) {
      if (step === 0) return call("job_output", { id: "j1" });
      if (step === 1) return call("job_output", { id: "j1", from: JSON.parse(last).next });
      project.write({ more: "" });
    }
    const isLate = message.includes("hit late") && step === 0;
    return isLate
      ? calls(["job_list", {}], ["job_kill", { id: "j1" }], ["job_watch", { job_id: "j1", pattern: "x" }])
      : plan(turn);
  };
  const turn = await project.turn("prompt", "Go");

  const wakes = [...new Set(mainTurns(project).map(({ message }) => message))].slice(1);
  expect(wakes).toEqual(
    matching(/hit 10\n<\/stepflow-data>\n15 more lines matched/, /hit late[^]*reached its max_events/),
  );
  const [first, second] = project.sessionEvents().filter(({ request }) => request?.kind === "matches");
  expect(second.at - first.at).toBeGreaterThanOrEqual(5000);
  const [, page, rest, ...others] = toolResults(project);
  expect(JSON.parse(page)).toMatchObject({ status: "running", truncated: true });
  expect(JSON.parse(rest)).toMatchObject({ truncated: false, next: Buffer.byteLength(project.read("all")) });
  expect(JSON.parse(page).text + JSON.parse(rest).text).toBe(project.read("all"));
  expect(others).toEqual(matching(/"label":"server","status":"running"/, /"status":"killed"/, /j1 has ended/));
  expect(isAlive(Number(project.read("pid")))).toBe(false);
  expect(turn.stderr).toContain("job: j1 | hit 10\njob: j1 matched 15 more lines");
  expect(turn.code).toBe(0);
});

test("jobs obey the permissions, and a pattern that never ends only ends its watch", async () => {
  const project = await createProject({
    respond: mainAgent({
      Go: [
        calls(
          ["job_start", { command: "rm -rf src" }],
          ["job_start", { command: `echo ${"a".repeat(60)}b; exit 3`, watch: { pattern: "^(a+)+$" } }],
        ),
      ],
    }),
  });
  const turn = await project.turn("prompt", "Go", "--on-approval", "deny");
  expect(toolResults(project)).toEqual(matching(/^Refused.*deletes recursively/, "Started the job j2."));
  expect(turn.stderr).toMatch(/job: j2 is no longer watched. Its pattern took too long[^]*job: j2 exited with 3/);
  expect(turn.value).toContain("job: j2 exited with 3");
  expect(turn.refusals).toMatchObject([
    { action: "job_start", reason: expect.stringContaining("deletes recursively") },
  ]);
  expect(turn.stderr).toContain("1 action refused");
});

test("notifications wake the main agent 8 times for one message, and the rest come with the next", async () => {
  const project = await createProject({
    respond: ({ message, stepsSinceMessage: step }) =>
      step === 0 && !message.includes("Enough") ? call("job_start", { command: "true" }) : "Done.",
  });
  const turn = await project.turn("prompt", "Go");
  expect(mainTurns(project)).toHaveLength(18);
  expect(turn).toMatchObject({ code: 3, failures: [{ error: expect.stringContaining("woken 8 times") }] });
  await project.turn("prompt", "--continue", "Enough");
  expect(mainTurns(project).at(-1).message).toMatch(/job: j9 exited with 0[^]*Enough/);
});
