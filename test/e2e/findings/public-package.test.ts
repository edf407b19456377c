// `audit` and `review` on @fastify/accept-negotiator, with a model that mixes true, false and made-up claims.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../support/machine.js";
import { answer } from "../../support/model.js";
import { createProject } from "../../support/project.js";
import { readSarif } from "../../support/sarif.js";

async function publicPackage(respond, seed = (text) => text) {
  const project = await createProject({ files: { ".gitignore": "node_modules\n" }, respond });
  cpSync(join(ROOT, "node_modules/@fastify/accept-negotiator"), project.dir, { recursive: true });
  cpSync(join(ROOT, "node_modules/@matteo.collina"), join(project.dir, "node_modules/@matteo.collina"), {
    recursive: true,
  });
  project.write({ "test/testCases.js": seed(project.read("test/testCases.js")) });
  project.commit();
  const run = (name, args) =>
    project.turn(
      "run",
      name,
      "--args",
      JSON.stringify({ test: "node --test", ...args }),
      "--fail-on",
      "high",
      "--sarif",
      "out.sarif",
    );
  return { project, run };
}

const statuses = ({ findings }) => Object.fromEntries(findings.map(({ title, status }) => [title, status]));
const testFile = (body) => `const assert = require("node:assert");\nconst negotiate = require("../index");\n${body}\n`;

test("audit proves the gaps that a mutation shows, refutes the rest, and writes tests that hold", async () => {
  const gap = (scenario, quote, mutation, path = "index.js") => ({
    scenario,
    quote,
    mutation,
    path,
    line: 1,
    risk: "",
    severity: "high",
  });
  const findings = [
    gap("true: a lone wildcard", "return supportedValues[0]", "return supportedValues[1]"),
    gap("true: no list", "!Array.isArray(supportedValues) ||", ""),
    gap("false: zero quality", "quality === 0 || preferredEncodingQuality > quality", "false"),
    gap("false: no new", "return new Negotiator(options)", "return null"),
    gap("made up: a file", "x", "y", "lib/parse.js"),
    gap("made up: a quote", "throw new RangeError()", ""),
    gap("undecided: a comment", "// 12.5.3), so it is resolved", "// other"),
    gap("undecided: no code", "const END = 3", "const END = ("),
  ];
  function respond({ prompt }) {
    if (prompt.startsWith("Audit")) return answer({ findings });
    if (prompt.startsWith("You are a sceptic"))
      return answer({ verdicts: [1, 2].map((number) => ({ number, stands: number === 2, reason: "" })) });
    const noList = { path: "test/list.test.js", content: testFile('assert.equal(negotiate("a", null), null);') };
    if (prompt.includes("was rejected")) return answer({ tests: [{ number: 1, ...noList }] });
    const wildcard = { path: "test/it's.test.js", content: testFile('assert.equal(negotiate("*", ["a", "b"]), "a");') };
    return answer({
      tests: [
        { number: 1, ...wildcard },
        { number: 2, ...noList, content: testFile("") },
      ],
    });
  }
  const { project, run } = await publicPackage(respond, (cases) => cases.replace(/^ {2}\['\*',.*\n/gm, ""));
  const audit = await run("audit", { writeTests: true, testConcurrency: 2 });
  expect(statuses(audit)).toEqual({
    "true: a lone wildcard": "proved",
    "true: no list": "proved",
    "false: zero quality": "refuted",
    "false: no new": "refuted",
    "made up: a file": "refuted",
    "made up: a quote": "refuted",
    "undecided: no code": "unproved",
  });
  expect(audit).toMatchObject({ code: 5, agents: { total: 4 }, changes: [] });
  expect(audit.value).toContain("8 reported, 2 proved, 4 refuted by code, 1 refuted by sceptics");
  expect(project.model.prompts()[1].match(/^\d\. \w+/gm)).toEqual(["1. undecided", "2. undecided"]);
  const [{ name: branch }] = audit.branches;
  expect(project.git("diff", "--name-only", "HEAD", branch).split("\n")).toEqual([
    "test/it's.test.js",
    "test/list.test.js",
  ]);
  expect(project.git("show", `${branch}:test/list.test.js`)).toContain('negotiate("a", null)');
  expect(readSarif(project.read("out.sarif")).results).toHaveLength(3);
});

test("review proves the defects that a reproduction shows, and refutes the rest", async () => {
  const claim = (problem, quote, body, { path = "index.js", fix = quote } = {}) => ({
    problem,
    quote,
    path,
    line: 1,
    scenario: "",
    severity: "high",
    reproduction: body && {
      path: "test/repro.js",
      content: testFile(body),
      command: "node test/repro.js",
      failsWith: "as claimed",
      fix,
    },
  });
  const is = (call, value) => `assert.equal(${call}, ${value}, "as claimed");`;
  const tab = is('negotiate("a\\t", ["a"])', '"a"');
  const findings = [
    claim("false: at the line of a true one", "if (char === ' ') {", is('negotiate(" a", ["a"])', '"a"')),
    claim("true: a tab", "if (char === ' ') {", tab),
    claim("duplicate: a tab", "char === ' ')", `${tab} `),
    claim("true: new code", "values.at(-1)", is('negotiate.first(["a", "b"])', '"a"'), { fix: "values[0]" }),
    claim("true: a new constant", "MAX = 60 * 100", is("negotiate.MAX", "60000"), { fix: "MAX = 60 * 1000" }),
    claim("false: new code that is sound", "MIN = 1", is("negotiate.MIN", "0")),
    claim("false: no fault", "!header ||", is('negotiate("", ["a"])', "null")),
    claim("false: the base does it too", "const BEGIN = 0", is('negotiate("A", ["a"])', '"a"')),
    claim("false: it always fails", "const TOKEN = 1", 'assert.fail("as claimed");'),
    claim("made up: a file", "x", tab, { path: "lib/parse.js" }),
    claim("made up: a quote", "eval(header)", tab),
    claim("undecided: a syntax error", "const END = 3", 'assert.equal(, "as claimed");'),
    claim("undecided: no reproduction", "const QUALITY = 2"),
  ];
  const verdicts = [1, 2].map((number) => ({ number, stands: number === 1, reason: "Traced." }));
  const { project, run } = await publicPackage(({ prompt }) =>
    answer(prompt.startsWith("Review") ? { findings } : { verdicts }),
  );
  const original = project.read("index.js");
  project.write({
    "index.js": `${original.replace("char === ' ' || char === '\\t'", "char === ' '")}module.exports.first = (values) => values.at(-1)\nnegotiate.MAX = 60 * 100\nnegotiate.MIN = 1\n`,
  });
  const review = await run("review");
  const isKept = ({ problem }) => !/^duplicate|no reproduction/.test(problem);
  const expected = { true: "proved", false: "refuted", "made up": "refuted", undecided: "unproved" };
  expect(statuses(review)).toEqual(
    Object.fromEntries(findings.filter(isKept).map(({ problem }) => [problem, expected[problem.split(":")[0]]])),
  );
  expect(review).toMatchObject({ code: 5, agents: { total: 2 } });
  expect(review.value).toContain(
    "13 reported, 3 proved, 7 refuted by code, 1 refuted by a sceptic, 1 merged as duplicates",
  );
  expect(readSarif(project.read("out.sarif")).results).toHaveLength(4);

  project.write({ "index.js": original.replace("priority === -1", "false") });
  project.commit();
  project.git("checkout", "--quiet", "HEAD~");
  findings.length = 0;
  const range = await run("review", { base: "HEAD..@{-1}" });
  expect(range).toMatchObject({ code: 5, findings: [{ rule: "broken-tests", status: "proved" }] });
});

test("a test command that does not load the code proves no gap", async () => {
  const findings = [
    { scenario: "s", quote: "const END = 3", mutation: "", path: "index.js", line: 1, risk: "", severity: "low" },
  ];
  const { run } = await publicPackage(({ prompt }) =>
    answer(prompt.startsWith("Audit") ? { findings } : { verdicts: [] }),
  );
  expect(await run("audit", { test: "true" })).toMatchObject({
    code: 0,
    value: expect.stringMatching(/passes even without the source files/),
    findings: [{ status: "unproved" }],
  });
});
