// Measures what a test of a workflow costs, in a new process each time. Usage: npm run bench:testing
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HARDWARE, median, printTable } from "../support/measure.js";

const ROUNDS = 15;
const SCHEMA = `{ type: "object", properties: { ok: { type: "boolean" } }, required: ["ok"] }`;
const FILES = {
  "plain.js": `await agent("Scan"); await job("make"); await sleep(60_000); return ask("Ship it?");`,
  "typed.ts": `import { schema } from "./schema.ts";
    export default async function (): Promise<unknown> { return agent("Judge", { schema }); }`,
  "zod.js": `import * as z from "zod";\nreturn agent("Judge", { schema: z.object({ ok: z.boolean() }) });`,
  "schema.ts": `export const schema: object = ${SCHEMA};`,
};
const CASES = {
  "An agent, a job, a timer and a question": ["plain.js", {}],
  "TypeScript with an import and a schema": ["typed.ts", { answers: { Judge: { ok: true } } }],
  "A zod schema": ["zod.js", { answers: { Judge: { ok: true } } }],
  "The bundled `audit`": ["audit", { args: { test: "make" }, answers: { "listFiles .": ["a.js", "b.js"] } }],
};

/** Prints the milliseconds from the start of the import to the end of the first test, and those of a second test. */
const PROGRAM = `
  const [script, options] = JSON.parse(process.argv[1]);
  const times = [performance.now()];
  const { testWorkflow } = await import(${JSON.stringify(new URL("../../dist/testing/main.js", import.meta.url))});
  const statuses = [];
  for (const _ of [1, 2]) {
    statuses.push((await testWorkflow(script, options)).status);
    times.push(performance.now());
  }
  console.log(JSON.stringify({ statuses, first: times[1] - times[0], later: times[2] - times[1] }));`;

const cwd = mkdtempSync(join(tmpdir(), "stepflow-bench-"));
for (const [name, content] of Object.entries(FILES)) writeFileSync(join(cwd, name), content);

function measure(given) {
  const args = ["--input-type=module", "--eval", PROGRAM, JSON.stringify(given)];
  const result = JSON.parse(execFileSync(process.execPath, args, { cwd, env: { HOME: cwd } }));
  assert.deepEqual(result.statuses, ["completed", "completed"]);
  return result;
}

const rows = Object.entries(CASES).map(([name, given]) => {
  const results = Array.from({ length: ROUNDS }, () => measure(given));
  const cell = (times) => `${Math.round(median(times))} ms (${Math.round(Math.min(...times))} ms)`;
  return [name, ...["first", "later"].map((key) => cell(results.map((one) => one[key])))];
});
rmSync(cwd, { recursive: true });
console.log(`${HARDWARE}. Medians of ${ROUNDS} rounds, and the fastest.\n`);
printTable(["Script", "The import and the first test", "The second test"], rows);
