import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../support/machine.js";
import { matching } from "../../support/matching.js";
import { answer, call, echo, holding } from "../../support/model.js";
import { createProject, isAlive, scratchFolder } from "../../support/project.js";

/** The records under test/fixtures are as a release wrote them, and must never be edited. */
async function projectWithRecords(format, respond, files) {
  const project = await createProject({ respond, files });
  if (files) {
    // With these dates, it is the commit at which the recorded runs began.
    const date = "2026-01-01T00:00:00Z";
    Object.assign(project.env, { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date });
    project.commit();
  }
  cpSync(join(ROOT, "test/fixtures", format), join(project.dir, ".stepcode/workflows"), { recursive: true });
  return project;
}

const stepsOf = ({ model }) => model.turns.map(({ prompt, step }) => `${prompt} ${step}`);

test("runs in format 1 open whole, and are resumed without paying for anything again", async () => {
  const project = await projectWithRecords("format-1");
  expect((await project.cli("runs", "--json")).json).toMatchObject([
    { name: "interrupted", status: "interrupted" },
    { name: "finished", status: "partial" },
  ]);
  const finished = { rated: { stars: 4 }, refused: null, built: "built\n" };
  expect(await project.turn("show", "finished")).toMatchObject({
    value: finished,
    usage: { inputTokens: 100, outputTokens: 10 },
    phases: [{ title: "Rate", agents: 2, jobs: 1 }],
    failures: [{ label: "Refused", error: expect.stringContaining("Not today") }],
  });
  expect((await project.cli("show", "interrupted", "--html")).stdout).toContain("one note");

  expect(await project.turn("resume", "finished")).toMatchObject({
    code: 0,
    value: { ...finished, refused: "<Refused>" },
    agents: { reused: 1 },
  });
  expect(await project.turn("resume", "interrupted")).toMatchObject({
    code: 0,
    value: { twice: Array(2).fill("<Read the notes>"), output: "built\n", answer: "yes", checked: "<Check the notes>" },
    usage: { outputTokens: 60 },
  });
  expect([stepsOf(project), project.has("launches")]).toEqual([["Refused 0", "Check the notes 1"], false]);
  expect(await project.cli("undo", "interrupted")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("kept no record of changes"),
  });
});

test("an iterate() in format 1 keeps its finished rounds, though its check is now pinned", async () => {
  const handoff = { filesChanged: [], selfTestsPassed: [], selfTestsFailed: [], designDecisions: [], handoff: "" };
  const project = await projectWithRecords("format-1-iterate", ({ prompt, step }) => {
    if (prompt.startsWith("You are QA"))
      return answer({ verifiedBehaviors: [], unresolvedGaps: [], prioritizedTaskScope: [], specCoverage: 1 });
    return step === 0 ? call("write_file", { path: "done", content: "" }) : answer(handoff);
  });
  expect(await project.resume("--max-agents", "6")).toMatchObject({ code: 0, value: "completed" });
  expect(stepsOf(project)).toEqual(
    matching(/^You are the developer.*round 2.* 0$/s, /^You are the developer.* 1$/s, /^You are QA.*round 2/s),
  );
  expect(readFileSync(join(project.home, "launches"), "utf8")).toBe("launched\n");
});

test("a conversation in format 1 is resumed in the middle of its turn", async () => {
  const project = await projectWithRecords("format-1", (turn) => (turn.isMain ? turn.last : echo(turn)));
  expect((await project.cli("sessions", "--json")).json).toMatchObject([{ status: "interrupted" }]);
  expect(await project.turn("resume", "session")).toMatchObject({
    code: 0,
    value: expect.stringContaining("<Count the notes>"),
  });
  expect(stepsOf(project)).toEqual(["Count the notes 1", expect.stringMatching(/^Remember the word plum.* 2$/s)]);
});

test("records in format 2 give their changes and their worktrees' work, and go on without paying again", async () => {
  const project = await projectWithRecords("format-2", echo, { "notes.txt": "one note\n" });
  expect((await project.cli("diff", "edited")).stdout).toMatch(/agent.txt.*\+new\n.*notes.txt.*\+another note\n$/s);
  expect(await project.turn("resume", "edited")).toMatchObject({
    code: 0,
    value: ["one note\nanother note\n", "<Read notes.txt>"],
    changes: ["agent.txt", "notes.txt"],
  });
  expect((await project.turn("undo", "edited")).undone).toEqual(["agent.txt", "notes.txt"]);

  const { value } = await project.turn("resume", "branched", "--max-agents", "3");
  expect(project.git("diff", "--name-only", "HEAD", value.branch)).toBe("first.txt\nsecond.txt");
  expect(await project.turn("resume", "session")).toMatchObject({ code: 0, changes: ["draft.txt"] });
  expect(stepsOf(project)).toEqual(["Read second.txt 0", expect.stringMatching(/^Start draft.txt.* 1$/s)]);
});

test("a run that another build started goes on through its journal, in a new execution", async () => {
  const other = scratchFolder();
  for (const name of ["dist", "agents", "package.json", "temporal.yaml"])
    cpSync(join(ROOT, name), join(other, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(other, "node_modules"));
  writeFileSync(join(other, "dist/build-id"), "another build");

  const hold = holding(({ prompt }) => prompt === "second");
  const project = await createProject({ respond: hold.respond, ownHost: {} });
  project.write({ "script.js": `return [await agent("first"), await agent("second")];` });
  await project.spawn(["run", "script.js", "--detach"], { cli: join(other, "dist/cli/main.js") }).done;
  await expect.poll(() => hold.held.length).toBe(1);
  const execution = async () => (await project.temporal("describe")).workflowExecutionInfo.execution.runId;
  const before = await execution();
  const [{ host }, worker] = [await project.engineStatus(), project.workerPid()];
  // The other build's host gives way, and its worker goes on.
  expect((await project.cli("engine", "start", "--json")).json.host.pid).not.toBe(host.pid);
  expect([isAlive(host.pid), project.workerPid()]).toEqual([false, worker]);
  await project.crash();
  hold.open();

  expect(await project.resume()).toMatchObject({ code: 0, value: ["<first>", "<second>"] });
  expect(project.model.prompts()).toEqual(["first", "second", "second"]);
  expect(await execution()).not.toBe(before);
});
