// Measures what it costs to follow the files of a large repository. Usage: npm run bench:files -- [100000]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findRun } from "../../dist/project/records/catalog.js";
import { HARDWARE, measure, median, printTable } from "../support/measure.js";
import { startModel } from "../support/model.js";
import { CLI, createSite } from "../support/site.js";

const COUNT = Number(process.argv[2] ?? 100_000);
const ROUNDS = 7;
const FILES = {
  "read.js": `return parallel(Array.from({ length: 50 }, (_, n) => () => agent("Task " + n)));`,
  "notes.txt": "A line of the file that every agent reads.\n",
};

const model = await startModel(({ step }) =>
  step === 0 ? { tool: "read_file", input: { path: "notes.txt" } } : "Read.",
);
const site = await createSite(FILES, model.env);
const git = (...args) => execFileSync("git", args, { cwd: site.dir, env: { PATH: process.env.PATH, HOME: site.root } });

async function commitAll() {
  git("add", "--all");
  git(
    "-c",
    "user.name=bench",
    "-c",
    "user.email=bench@example.test",
    "-c",
    "gc.auto=0",
    "commit",
    "--quiet",
    "-m",
    "Files",
  );
  // Git reads a file again for as long as it is as new as the index.
  await sleep(1100);
  git("status");
}

async function medianMs(work) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const startedAt = performance.now();
    await work(round);
    times.push(performance.now() - startedAt);
  }
  return `${median(times).toFixed(0)} ms`;
}

async function readingRun() {
  const trace = join(site.root, "git.log");
  writeFileSync(trace, "");
  await site.node([CLI, "run", "read.js"], { GIT_TRACE: trace }).done;
  assert.deepEqual(readFileSync(trace, "utf8").match(/(?<=built-in: git )\S+/g), ["rev-parse"], "It takes no version");
  const walls = [];
  for (let round = 0; round < ROUNDS; round++)
    walls.push((await measure(site, [CLI, "run", "read.js"], { usesEngine: true })).wall);
  return `${(median(walls) * 1000).toFixed(0)} ms`;
}

try {
  await commitAll();
  const rows = [["A run of 50 agents that only read, with 2 files", await readingRun()]];
  for (let number = 0; number < COUNT; number++) {
    const folder = join(site.dir, "src", `${Math.floor(number / 5000)}`, `${Math.floor(number / 50)}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${number}.js`), `export default ${number};\n`);
  }
  await commitAll();
  rows.push([`The same run, with ${COUNT.toLocaleString("en")} files`, await readingRun()]);
  rows.push(["`git status`", await medianMs(() => git("status"))]);
  const { changes } = findRun(site.dir, "last");
  rows.push(["A version, with nothing changed", await medianMs(() => changes.observe(""))]);
  const edit = (round) => {
    for (let number = 0; number < 10; number++) writeFileSync(join(site.dir, `src/0/0/${number}.js`), `// ${round}\n`);
    return changes.observe("");
  };
  rows.push(["A version, with 10 files changed", await medianMs(edit)]);
  assert.equal(changes.read().sets.flatMap(({ files }) => files).length, 10 * ROUNDS, "Every change was seen");
  console.log(`${HARDWARE}. Medians of ${ROUNDS} rounds.\n`);
  printTable(["Work", "Wall time"], rows);
} finally {
  await site.close();
  model.close();
}
