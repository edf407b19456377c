import assert from "node:assert/strict";
import { test } from "node:test";
import { testWorkflow } from "stepflow/testing";

const script = new URL("./starter.ts", import.meta.url);
const bug = { title: "Divides by zero", severity: "high", quote: "total / count" };

test("reports the bugs that its agents find", async () => {
  const run = await testWorkflow(script, {
    args: { folder: "src" },
    answers: {
      "listFiles src": ["src/mean.js", "src/sum.js", "src/notes.txt"],
      "read src/mean.js": { bugs: [bug] },
      "read *": { bugs: [] },
      // The finding's quote is in its file.
      "finding *": true,
    },
  });
  assert.equal(run.status, "completed");
  assert.deepEqual(run.result, { read: 2, bugs: ["src/mean.js: Divides by zero"] });
});

test("is only partial if an agent fails", async () => {
  const run = await testWorkflow(script, {
    answers: {
      "listFiles .": ["mean.js", "sum.js"],
      "read mean.js": { $fail: "The model is overloaded" },
      "read sum.js": { bugs: [] },
    },
  });
  assert.equal(run.status, "partial");
});
