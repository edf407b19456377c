import { stripVTControlCharacters } from "node:util";
import { visibleWidth } from "@earendil-works/pi-tui";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readDecision } from "../../cli/inbox-prompt.js";
import { treeLines } from "../../cli/live/tree.js";
import { phasesOf } from "../../protocol/runs/phases.js";
import { RunProgress } from "../../protocol/runs/progress.js";

function draw(labels, more, outline, frame) {
  const submitted = labels.map((label, at) => ({
    type: "task.submitted",
    task: `${at}`,
    kind: "agent",
    label,
    phase: "All",
  }));
  const progress = RunProgress.of([...submitted, ...more].map((event) => ({ ...event, at: 0 })));
  const run = { progress, phases: phasesOf(progress), activities: new Map() };
  return treeLines(run, { unfolded: new Set(), ...outline }, { now: 0, ...frame });
}

const working = (at) => ({ type: "task.state", task: `${at}`, state: "working" });

test("of 10,000 tasks, the tree shows those that need attention, or those around the cursor", () => {
  const labels = Array.from({ length: 10_000 }, (_, at) => `task ${at}`);
  const events = [...labels.slice(0, 64).keys()].map(working);
  events.push({ type: "task.health", task: "63", health: "stalled" });
  const shown = (outline) =>
    draw(labels, events, outline, { width: 100, height: 6 }).map(stripVTControlCharacters).join("\n");
  expect(shown({})).toMatch(
    /^. 0\/10000 done · 63 working · 1 silent · 9936 queued\n.* All .*\n.*task 0 .*\n.*task 1 .*\n +! task 63 +stalled.*\n +and 61 more$/,
  );
  expect(shown({ cursor: "5000", unfolded: new Set(['phase "All"']) })).toMatch(/task 4999 .*\n›.* task 5000 +queued/);
});

test("the tree projects the run's cost, and tells a wait for a batch from a queue", () => {
  const usage = { inputTokens: 1000, outputTokens: 0, costUsd: 1.5 };
  const events = [
    { type: "task.ended", task: "0", state: "completed", usage },
    { type: "task.state", task: "1", state: "submitted", waitsFor: "batch" },
  ];
  const lines = draw(["a", "b", "c"], events, { unfolded: new Set(['phase "All"']) }, { width: 120, height: 9 });
  expect(stripVTControlCharacters(lines.join("\n"))).toMatch(
    /1 in batches · 1 queued · .* · \$1.50 · about \$4.50 in all.* b +waits for a batch/s,
  );
});

test("whatever the labels, no row is wider than the terminal or holds a control character", () => {
  const labels = fc.array(
    fc.string({ unit: fc.constantFrom("a", " ", "語", "👩‍💻", "\n", "\t", "\x1b[2J", "\u202e") }),
  );
  fc.assert(
    fc.property(labels, fc.integer({ min: 20, max: 200 }), (given, width) => {
      const [, ...rows] = draw(given, [...given.keys()].map(working), {}, { width, height: 8 });
      expect(rows.length).toBeLessThan(8);
      for (const row of rows) {
        expect(visibleWidth(row)).toBeLessThanOrEqual(width);
        expect(row.replaceAll(/\p{Cc}\[\d+m/gu, "")).not.toMatch(/[\p{Cc}\u202e]/u);
      }
    }),
  );
});

test.each([
  ["Y", { kind: "approve" }],
  ["no", { kind: "deny", text: "" }],
  ["n keep it", { kind: "deny", text: "keep it" }],
  ["No, keep it", { kind: "deny", text: "keep it" }],
  ["no need to ask again", undefined],
  ["yes but only the first", undefined],
])("%j at a request for approval", (line, decision) => {
  expect(readDecision({ id: "a", kind: "approval" }, line)).toEqual(decision && expect.objectContaining(decision));
});
