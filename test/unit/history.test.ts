import { expect, test } from "vitest";
import { activeMs } from "../../protocol/runs/active-time.js";
import { chargesOf } from "../../protocol/work/charges.js";
import { NO_USAGE } from "../../protocol/work/usage.js";

test("a run's duration leaves out the time for which it was paused, ended or interrupted", () => {
  const events = (text) => text.split(", ").map((one) => ({ type: one.split(" ")[0], at: Number(one.split(" ")[1]) }));
  const paused = "run.started 0, task.state 5, run.paused 10, provider.answered 12";
  expect(activeMs(events(`${paused}, task.state 1000, run.ended 1007, run.started 5000, run.ended 5003`))).toBe(20);
  expect(activeMs(events(`${paused}, warning 1000, run.ended 1001`))).toBe(10);
  expect(activeMs(events("run.started 0, run.interrupted 4, phase 100, log 99"), 106)).toBe(10);
  expect(activeMs([], 106)).toBe(0);
});

test("a cost that names no model is put down to the model that was at work", () => {
  const usage = { inputTokens: 1, outputTokens: 1, costUsd: null };
  const modelsOf = (...entries) => chargesOf(entries).map(({ model }) => model);
  const failed = { kind: "spending", usage };
  expect(
    modelsOf(
      failed,
      { kind: "reply", model: "a", usage },
      { kind: "tool", usage },
      { kind: "compaction", usage },
      { kind: "reply", model: "a", usage: { ...NO_USAGE, reuse: { hits: 1, misses: 0, saved: usage } } },
      { kind: "end", outcome: { usage } },
      failed,
      { kind: "reply", model: "b", usage },
      { kind: "queued", model: "b", expected: usage },
      { kind: "turn", model: "cli" },
      { kind: "spending", usage: { ...NO_USAGE, costUsd: 0.02 } },
    ),
  ).toEqual(["a", "a", "a", "a", "b", "b", "cli"]);
  expect(modelsOf(failed)).toEqual([null]);
});
