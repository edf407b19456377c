import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LineWriter, readLines } from "../../project/system/json-lines.js";
import { CallIds } from "../../workflows/script/call-ids.js";
import { Deliveries } from "../../workflows/script/deliveries.js";
import { scratchFolder } from "../support/project.js";

const agentCall = (prompt) => ({ kind: "agent", prompt, role: "general" });

test("the recipe for a call's id is fixed, since stored results are found by it", () => {
  const ids = new CallIds();
  expect([ids.next(agentCall("hello"), ""), ids.next(agentCall("hello"), "")]).toEqual([
    "300f6d34ecaceb85",
    "8706edd9e55d3d70",
  ]);
});

test("ids are distinct, and a call that is put in front changes no other", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom("a", "b", "c"), fc.constantFrom("", "lane"))), (calls) => {
      const idsOf = (list) => {
        const ids = new CallIds();
        return list.map(([prompt, scope]) => ids.next(agentCall(prompt), scope));
      };
      expect(new Set(idsOf(calls)).size).toBe(calls.length);
      expect(idsOf([["new", ""], ...calls]).slice(1)).toEqual(idsOf(calls));
    }),
  );
});

test("the order of a schema's keys is no part of a call's id", () => {
  fc.assert(
    fc.property(fc.dictionary(fc.string(), fc.integer()), (schema) => {
      const idOf = (given) => new CallIds().next({ ...agentCall("a"), schema: given }, "");
      expect(idOf(Object.fromEntries(Object.entries(schema).toReversed()))).toBe(idOf(schema));
    }),
  );
});

test("journaled results come in their recorded order, and before any live one", () => {
  const ids = ["a", "b", "c", "d", "e", "f"];
  fc.assert(
    fc.property(fc.shuffledSubarray(ids), fc.shuffledSubarray(ids), (recorded, asked) => {
      const deliveries = new Deliveries(recorded.map((id) => ({ id })));
      const live = asked.filter((id) => !deliveries.claim(id));
      for (const id of live) deliveries.arrive(id, {});
      expect(asked.map(() => deliveries.next().id)).toEqual([...recorded.filter((id) => asked.includes(id)), ...live]);
      expect(deliveries.isEmpty).toBe(true);
    }),
  );
});

test("a file of lines that is cut at any byte keeps its whole lines, and takes more", async () => {
  const path = join(scratchFolder(), "lines.jsonl");
  const texts = fc.array(fc.string({ unit: "binary", maxLength: 5 }), { maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(texts, fc.nat(), async (entries, cut) => {
      const whole = Buffer.from(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
      writeFileSync(path, whole.subarray(0, cut % (whole.length + 1)));
      const kept = entries.slice(0, readFileSync(path, "latin1").split("\n").length - 1);
      const { writer, entries: found } = LineWriter.open(path);
      await writer.append(["next"]);
      await writer.close();
      expect([found, readLines(path).entries]).toEqual([kept, [...kept, "next"]]);
    }),
    { numRuns: 40 },
  );
});

test("damage before the last line is reported, and never passed over", () => {
  const path = join(scratchFolder(), "lines.jsonl");
  appendFileSync(path, '1\n{"bro\n2\n');
  expect(() => readLines(path)).toThrow(/lines.jsonl is damaged at byte 2/);
});
