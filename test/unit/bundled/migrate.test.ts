import { expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { errorsOf, FAILS, FAILURE, inTurn, labelsOf, PASSES, promptOf, testBundled } from "../../support/script.js";

const task = "Renew it";

test("each item ends in its own way, and only those that changed and passed are merged", async () => {
  const items = ["good", "repaired", "broken", "cheat", "denied", "idle", "conflict", "lost", "unready", "other.js"];
  const run = await testBundled("migrate", {
    args: { task, items: [...items, "good"], test: "make", setup: "npm ci", approveAfter: 0 },
    answers: {
      "test repaired": inTurn({ exitCode: 1, output: "one assertion" }, PASSES),
      "test broken": FAILS,
      "test cheat": { ok: false, exitCode: 0 },
      "test denied": FAILURE,
      "diff worktree idle": "",
      "merge worktree conflict": { ok: false, conflicts: ["shared.txt"] },
      "migrate lost": FAILURE,
      "set up unready": FAILS,
      "diff worktree other.js": "diff --git a/else.js b/else.js",
    },
  });
  expect(run).toMatchObject({ status: "partial", unusedAnswers: [] });
  expect(run.result).toContain("3 of 10 items merged");
  expect(run.result.match(/(?<=^- ).*/gm)).toEqual(
    matching(
      "good: merged",
      "repaired: merged",
      /^broken: its test did not pass, and its work is on stepflow/,
      /^cheat: its test did not pass against the check as it was/,
      /^denied: its test did not pass,/,
      "idle: unchanged, so it is not migrated",
      /^conflict: it conflicts in shared.txt/,
      "lost: failed before it could be tested",
      "unready: failed before it could be tested",
      "other.js: merged, but only other files were changed",
    ),
  );
  const named = (start) => labelsOf(run).flatMap((label) => (label.startsWith(start) ? label.slice(start.length) : []));
  expect(named("repair ")).toEqual(["repaired", "broken", "cheat"]);
  expect(named("merge worktree ").sort()).toEqual(["conflict", "good", "other.js", "repaired"]);
  expect(promptOf(run, "repair repaired")).toContain("one assertion");
  expect(run.calls.find(({ label }) => label === "test good").options).toMatchObject({
    env: { ITEM: "good" },
    items: ["good"],
  });
});

test.each([
  ["yes", "completed", ["a", "b", "c"]],
  ["no", "failed", ["a", "b"]],
  [FAILURE, "failed", ["a", "b"]],
])("after the trial, the answer %j leaves the run %s", async (answer, status, migrated) => {
  const run = await testBundled("migrate", {
    args: { task, items: ["a", "b", "c"], approveAfter: 2 },
    answers: { "go on": answer },
  });
  expect(promptOf(run, "go on")).toMatch(/^- a: merged\n- b: merged\nTo see the change: .*\nMigrate the other 1\?$/);
  expect([run.status, labelsOf(run, "agent")]).toEqual([status, migrated.map((item) => `migrate ${item}`)]);
});

test("without items an agent lists them, and if it fails nothing is migrated", async () => {
  const listed = await testBundled("migrate", { args: task, answers: { "find the items": { items: ["a", "b"] } } });
  expect(listed.result).toMatch(/2 of 2 items merged.*No test was given/s);
  expect(labelsOf(listed, "question")).toEqual([]);
  const failed = await testBundled("migrate", { args: task, answers: { "find the items": FAILURE } });
  expect(errorsOf(failed)).toEqual(matching("Overloaded.", /nothing was migrated/));
  expect(labelsOf(failed)).toEqual(["find the items"]);
});
