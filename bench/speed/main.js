// Times stepflow, LangGraph.js and a bare loop on the same work. Usage: npm run bench -- [--rounds 3] [1000x3 ...]
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { HARDWARE, idleMemory, measure, median, printTable } from "../support/measure.js";
import { startModel } from "../support/model.js";
import { CLI, createSite } from "../support/site.js";

const AT_ONCE = "16";
const CASES = [
  { agents: 1000, calls: 3, latencyMs: 0, target: 0.55 },
  { agents: 100, calls: 20, latencyMs: 0, target: 0.35 },
  { agents: 200, calls: 3, latencyMs: 200, target: 0.85 },
  { agents: 1, calls: 3, latencyMs: 0, target: 0.6 },
];

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const CONTESTANTS = {
  stepflow: [CLI, "run", "agents.js", "--args-file", "prompts.json", "--concurrency", AT_ONCE],
  LangGraph: [beside("langgraph.js"), "prompts.json", AT_ONCE],
  floor: [beside("floor.js"), "prompts.json", AT_ONCE],
};
const FILES = {
  "agents.js": "return parallel(args.map((prompt) => () => agent(prompt)));",
  "notes.txt": "A line of the file that every agent reads.\n".repeat(25),
};

const { values, positionals } = parseArgs({
  options: { rounds: { type: "string", default: "3" } },
  allowPositionals: true,
});

let current;
let callsMade = 0;
const model = await startModel(async ({ prompt, step, results }) => {
  callsMade++;
  if (current.latencyMs > 0) await sleep(current.latencyMs);
  // No two calls are the same, since stepflow stops an agent that repeats itself.
  if (step < current.calls - 1) return { tool: "read_file", input: { path: "notes.txt", max_chars: 24_000 + step } };
  return `${prompt} read ${results.filter((result) => result.includes("every agent reads")).length}`;
});
const site = await createSite(FILES, model.env);

/** A contestant counts only if it has made every call, and has every result right. */
async function race(name, { agents, calls }) {
  const prompts = Array.from({ length: agents }, (_, number) => `Task ${number}`);
  writeFileSync(join(site.dir, "prompts.json"), JSON.stringify(prompts));
  callsMade = 0;
  const measured = await measure(site, CONTESTANTS[name], { usesEngine: name === "stepflow" });
  assert.deepEqual(
    JSON.parse(measured.stdout),
    prompts.map((prompt) => `${prompt} read ${calls - 1}`),
  );
  assert.equal(callsMade, agents * calls);
  const parts = measured.parts.map(({ cpu }) => cpu.toFixed(1)).join(" + ");
  console.error(`${agents} x ${calls}, ${name}: ${measured.wall.toFixed(2)} s, CPU ${parts} s`);
  return measured;
}

async function compare(one) {
  current = one;
  const names = Object.keys(CONTESTANTS);
  const rounds = [];
  for (let number = 0; number < Number(values.rounds); number++) {
    const round = {};
    for (const name of number % 2 === 0 ? names : names.toReversed()) round[name] = await race(name, one);
    rounds.push(round);
  }
  const ratio = (name) => median(rounds.map((round) => round[name].wall / round.LangGraph.wall)).toFixed(2);
  const figures = (name) => {
    const [wall, cpu, memory] = ["wall", "cpu", "memory"].map((key) => median(rounds.map((round) => round[name][key])));
    return `${wall.toFixed(1)} s, ${cpu.toFixed(1)} s, ${memory.toFixed(0)} MiB`;
  };
  const latency = one.latencyMs > 0 ? `${one.latencyMs} ms` : "none";
  return [`${one.agents} x ${one.calls}`, latency, ...names.map(figures), ratio("stepflow"), one.target];
}

try {
  current = CASES.at(-1);
  for (const name of Object.keys(CONTESTANTS)) await race(name, current);
  const rows = [];
  for (const one of CASES) {
    if (positionals.length === 0 || positionals.includes(`${one.agents}x${one.calls}`)) rows.push(await compare(one));
  }
  console.log(`${HARDWARE}. Wall time, CPU time and peak memory: medians of ${values.rounds} rounds.\n`);
  printTable(["Agents x calls", "Latency", ...Object.keys(CONTESTANTS), "Ratio to LangGraph", "Target"], rows);
  console.log(`\nThe idle host and its spare hold ${(await idleMemory(site)).toFixed(0)} MiB.`);
} finally {
  await site.close();
  model.close();
}
