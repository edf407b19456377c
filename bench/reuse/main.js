// Measures what `audit` pays again from one commit to the next.
// Usage: npm run bench:reuse -- [repository's URL or path] [last commit] [folder]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { posix } from "node:path";
import { findRun } from "../../dist/project/records/catalog.js";
import { tokensOf } from "../../dist/protocol/work/usage.js";
import { median, printTable } from "../support/measure.js";
import { startModel } from "../support/model.js";
import { createSite } from "../support/site.js";
import { respond } from "./auditor.js";

const HONO = { url: "https://github.com/honojs/hono", commit: "28a9c128912de19f3fb28b00ae289c9b93f6f392" };
const COMMITS = 20;
const TARGET = 0.15;

const [repository = HONO.url, last = /hono/.test(repository) ? HONO.commit : "HEAD", dir = "src"] =
  process.argv.slice(2);
const model = await startModel(respond, { countsTokens: true });
const site = await createSite({}, model.env);
const git = (...args) => execFileSync("git", args, { cwd: site.dir, encoding: "utf8" }).trim().split("\n");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** A module is a folder or a file. The tests that are named after a file count as part of it. */
function isPartOf(module, path) {
  return module.endsWith("/") ? `${posix.dirname(path)}/` === module : path.startsWith(module.replace(/\w+$/, ""));
}

async function audit(commit) {
  git("checkout", "--quiet", commit);
  const { stdout, stderr } = await site.stepflow(
    "run",
    "audit",
    "--json",
    "--args",
    JSON.stringify({ dir, maxModules: 300, test: false }),
  );
  const { runId, status, usage, saved, agents } = JSON.parse(stdout || "{}");
  assert.equal(status, "completed", stderr.slice(-2000));
  const { entries } = findRun(site.dir, runId).events();
  const modules = entries.flatMap(({ label }) => /^audit (.*)/.exec(label)?.[1] ?? []);
  return { modules, agents: agents.total, paid: tokensOf(usage), all: tokensOf(usage) + tokensOf(saved) };
}

try {
  git("fetch", "--quiet", `--depth=${COMMITS + 1}`, repository, last);
  const [first, ...commits] = git("rev-list", "--first-parent", "--reverse", `-${COMMITS + 1}`, "FETCH_HEAD");
  const start = await audit(first);
  console.log(`The first audit: ${start.modules.length} modules, ${start.agents} agents, ${start.paid} tokens.\n`);
  const rows = [];
  for (const commit of commits) {
    const { modules, paid, all } = await audit(commit);
    const changed = git("diff", "--name-only", `${commit}~`, commit);
    const touched = modules.filter((module) => changed.some((path) => isPartOf(module, path)));
    rows.push({ commit, touched: touched.length / modules.length, paid: paid / all });
  }
  const summary = (name, of) => [name, ...["touched", "paid"].map((key) => percent(of(rows.map((row) => row[key]))))];
  printTable(
    ["Commit", "Modules touched", "Tokens paid again"],
    [
      ...rows.map(({ commit, touched, paid }) => [commit.slice(0, 8), percent(touched), percent(paid)]),
      summary("Median", median),
      summary("Mean", (shares) => shares.reduce((sum, share) => sum + share) / shares.length),
      summary("Most", (shares) => Math.max(...shares)),
    ],
  );
  const isMet = median(rows.map(({ paid }) => paid)) <= TARGET;
  console.log(
    `\nThe target, a median of ${percent(TARGET)} or less, is ${isMet ? "met" : "missed"}. The model is a stand-in.`,
  );
  process.exitCode = isMet ? 0 : 1;
} finally {
  model.close();
  await site.close();
}
