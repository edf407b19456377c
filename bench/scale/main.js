// Measures the largest work that stepflow is meant for. Usage: npm run scale -- [agents] [result] [output]
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { HARDWARE, measure, printTable } from "../support/measure.js";
import { startModel } from "../support/model.js";
import { CLI, createSite } from "../support/site.js";

const FILES = {
  "agents.js": `return parallel(Array.from({ length: args.count }, (_, n) => () => agent(n + " " + args.bytes)));`,
  "output.js": `return job("yes | head -c " + args);`,
};

/** A result that no other prompt gets. */
function resultOf(prompt) {
  return `${prompt}:`.padEnd(Number(prompt.split(" ")[1]), ` A finding about ${prompt}.\n`);
}

const model = await startModel(({ prompt }) => resultOf(prompt));
const site = await createSite(FILES, model.env);
const rows = [];

async function run(title, script, args) {
  const flags = ["--args", JSON.stringify(args), "--concurrency", "16", "--max-agents", "10000"];
  const { wall, cpu, worker, stdout } = await measure(site, [CLI, "run", script, ...flags], { usesEngine: true });
  rows.push([title, `${wall.toFixed(1)} s`, `${cpu.toFixed(1)} s`, `${worker.memory.toFixed(0)} MiB`]);
  console.error(rows.at(-1).join(", "));
  return JSON.parse(stdout);
}

async function agents(title, count, bytes) {
  const value = await run(title, "agents.js", { count, bytes });
  assert.ok(value.length === count && value.every((result, n) => result === resultOf(`${n} ${bytes}`)), "It is whole");
}

async function output(title, bytes) {
  const { ok, logPath } = await run(title, "output.js", bytes);
  assert.deepEqual([ok, statSync(logPath).size], [true, bytes]);
}

const isWanted = (name) => process.argv.length === 2 || process.argv.includes(name);
try {
  await site.stepflow("run", "output.js", "--args", "1");
  if (isWanted("agents")) {
    await agents("1,000 agents with 5 KB results", 1000, 5000);
    await agents("10,000 agents with 5 KB results", 10_000, 5000);
  }
  if (isWanted("result")) await agents("One agent with a 20 MB result", 1, 20e6);
  if (isWanted("output")) {
    await output("A job with 1 MB of output", 1e6);
    await output("A job with 1 GB of output", 1e9);
  }
  console.log(`${HARDWARE}. One run each.\n`);
  printTable(["Work", "Wall time", "CPU time", "Worker's peak memory"], rows);
} finally {
  await site.close();
  model.close();
}
