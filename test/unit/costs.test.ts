import { readFileSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { countsInFinish, listingOf, priceUsage } from "../../activities/models/usage.js";
import { keyOf } from "../../activities/reuse/keys.js";
import { ReplyStore } from "../../project/reuse/store.js";
import { RunProgress } from "../../protocol/runs/progress.js";
import { projectUsage } from "../../protocol/runs/projection.js";
import { scratchFolder } from "../support/project.js";

const BLOCK = 4096;
const pathOf = ({ folder }, key) => join(folder, key.slice(0, 2), key);

test("however an entry is damaged, the store gives its value or nothing", async () => {
  const store = new ReplyStore(scratchFolder(), 100 * BLOCK);
  const [key, other] = [keyOf(1), keyOf(1).replace(/.$/, "x")];
  await store.put(key, { text: "é\n".repeat(20) });
  const [value, whole] = [await store.get(key), readFileSync(pathOf(store, key))];
  const damage = fc.tuple(fc.nat(whole.length - 1), fc.integer({ min: 1, max: 255 }), fc.boolean());
  await fc.assert(
    fc.asyncProperty(damage, async ([at, bits, isCut]) => {
      const flipped = whole.map((byte, index) => (index === at ? byte ^ bits : byte));
      writeFileSync(pathOf(store, key), isCut ? whole.subarray(0, at) : flipped);
      expect(await store.get(key)).toBeUndefined();
    }),
  );
  writeFileSync(pathOf(store, key), whole);
  expect(value).toEqual({ text: "é\n".repeat(20) });
  renameSync(pathOf(store, key), pathOf(store, other));
  expect(await store.get(other)).toBeUndefined();
});

test("writers that share a store keep it within its limit, and drop what was used least recently", async () => {
  const folder = scratchFolder();
  const [one, two] = [new ReplyStore(folder, 20 * BLOCK), new ReplyStore(folder, 20 * BLOCK)];
  for (const key of ["used", "unused"]) {
    await one.put(keyOf(key), key);
    utimesSync(pathOf(one, keyOf(key)), 0, 0);
  }
  for (let number = 0; number < 30; number++) {
    await Promise.all([one.put(keyOf(number), number), two.put(keyOf(number), number), one.get(keyOf("used"))]);
    expect((await one.size()).bytes).toBeLessThanOrEqual(20 * BLOCK);
  }
  expect(await Promise.all(["used", "unused", 29].map((key) => two.get(keyOf(key))))).toEqual(["used", undefined, 29]);
  utimesSync(pathOf(one, keyOf(29)), 0, 0);
  expect(await one.prune({ usedBefore: 1000 })).toEqual({ entries: 1, bytes: BLOCK });
});

test("input that a batch has cached for an hour costs what other input does outside a batch", async () => {
  const counts = countsInFinish({
    inputTokens: { total: 100_000, cacheWrite: 100_000 },
    outputTokens: {},
    raw: { cache_creation: { ephemeral_1h_input_tokens: 100_000 } },
  });
  const listing = await listingOf({ provider: { id: "anthropic" }, id: "claude-sonnet-4-5" });
  for (const prices of [{ listing }, { price: { input: 3, output: 15, cacheWrite: 3.75 } }])
    expect(priceUsage(counts, { output: 0 }, { ...prices, isDiscounted: true }).costUsd).toBeCloseTo(0.3);
});

test("a run's cost is projected from the finished agents of each phase", () => {
  const usage = (costUsd) => ({ inputTokens: costUsd * 1000, outputTokens: 0, costUsd });
  const progress = RunProgress.of(
    ["a1", "a2", "a3", "b1", "b2", "c1"].map((task) => ({
      type: "task.submitted",
      task,
      kind: "agent",
      phase: task[0],
    })),
  );
  expect(projectUsage(progress)).toBeUndefined();
  progress.apply({ type: "task.ended", task: "a1", state: "completed", usage: usage(1), at: 1 });
  progress.apply({ type: "task.ended", task: "b1", state: "completed", usage: usage(5), at: 1 });
  progress.spend("a2", usage(2));
  expect(projectUsage(progress)).toEqual(usage(1 + 2 + 1 + 5 + 5 + 3));
});
