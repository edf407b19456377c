// Compares the tokens of `audit` and `review` with those of one agent that does the same job.
// Usage: npm run bench:tokens
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tokensOf } from "../../dist/protocol/work/usage.js";
import { printTable } from "../support/measure.js";
import { startModel } from "../support/model.js";
import { createSite } from "../support/site.js";

const TARGET = 1.5;
const TESTS = ["test/negotiate.test.js", "test/Negotiator.test.js", "test/testCases.js"];
const [SOUND, FAULTY] = ["char === ' ' || char === '\\t'", "char === ' '"];

const read = (path) => ({ tool: "read_file", input: { path } });
const answer = (input) => ({ tool: "structured_output", input });
const place = { path: "index.js", line: 1, severity: "medium" };

const GAPS = [
  ["!Array.isArray(supportedValues) ||", ""],
  ["typeof options === 'object' && ", ""],
  ["return supportedValues[0]", "return supportedValues[1]"],
  ["return new Negotiator(options)", "return null"],
].map(([quote, mutation]) => ({
  ...place,
  quote,
  mutation,
  scenario: `No test notices a change to ${quote}`,
  risk: "A caller gets a wrong encoding.",
}));

const DEFECT = {
  ...place,
  quote: FAULTY,
  problem: "A tab after a value is no longer skipped.",
  scenario: "A header with a tab before its comma.",
  reproduction: {
    path: "test/tab.js",
    content: `require("assert").equal(require("../index")("gzip\\t", ["gzip"]), "gzip", "tab kept");`,
    command: "node test/tab.js",
    failsWith: "tab kept",
    fix: SOUND,
  },
};

/** Every agent lists the files, reads the code and reads the tests. The lone agent then answers without any proof. */
function respond({ prompt, step }) {
  const reading = [[{ tool: "find_files", input: { pattern: "*.js" } }], [read("index.js")], TESTS.map(read)][step];
  if (reading) return reading;
  if (prompt.startsWith("Audit")) return answer({ findings: GAPS });
  if (prompt.startsWith("Review")) return answer({ findings: [DEFECT] });
  if (/^(You are a sceptic|A reviewer claims)/.test(prompt))
    return answer({ verdicts: [{ number: 1, stands: true, reason: "Traced." }] });
  return prompt.includes("diff")
    ? `${DEFECT.problem} ${DEFECT.scenario}`
    : GAPS.map(({ scenario, risk }) => `${scenario} ${risk}`).join("\n");
}

const model = await startModel(respond, { countsTokens: true });
const site = await createSite({ ".gitignore": "node_modules\n" }, model.env);
const git = (...args) =>
  execFileSync("git", ["-c", "user.name=bench", "-c", "user.email=bench@localhost", ...args], {
    cwd: site.dir,
    encoding: "utf8",
  });

async function tokens(script, args) {
  const { stdout, stderr } = await site.stepflow("run", script, "--json", "--no-reuse", "--args", JSON.stringify(args));
  const { status, usage } = JSON.parse(stdout || "{}");
  assert.equal(status, "completed", stderr.slice(-2000));
  return tokensOf(usage);
}

async function row(name, prompt) {
  const alone = await tokens(join(site.root, "alone.js"), prompt);
  const [proved, unproved] = [await tokens(name, { test: "node --test" }), await tokens(name, { test: false })];
  if (proved > TARGET * alone) process.exitCode = 1;
  return [name, `${alone}`, ...[proved, unproved].map((count) => `${count} (${(count / alone).toFixed(2)})`)];
}

try {
  const installed = (name) => new URL(`../../node_modules/${name}`, import.meta.url);
  cpSync(installed("@fastify/accept-negotiator"), site.dir, { recursive: true });
  cpSync(installed("@matteo.collina"), join(site.dir, "node_modules/@matteo.collina"), { recursive: true });
  writeFileSync(join(site.root, "alone.js"), 'return agent(args, { agentType: "explore" });');
  git("add", "--all");
  git("commit", "--quiet", "-m", "Package");
  const audit = await row("audit", "Find the behaviour of this package that no test covers.");
  const source = join(site.dir, "index.js");
  writeFileSync(source, readFileSync(source, "utf8").replace(SOUND, FAULTY));
  const review = await row("review", `Find the defects in this diff.\n\n${git("diff")}`);
  printTable(["Workflow", "One agent", "With a test command", "Without one"], [audit, review]);
  console.log(`\nThe target is ${TARGET} times one agent's tokens, with a test command. The model is a stand-in.`);
} finally {
  model.close();
  await site.close();
}
