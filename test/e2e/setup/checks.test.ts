import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../support/machine.js";
import { matching } from "../../support/matching.js";
import { KEY } from "../../support/model.js";
import { createProject } from "../../support/project.js";

const files = {
  ".claude/agents/writer.md": "---\nname: writer\ndescription: Use when: Teleport\ntools: Read, Teleport\n---\nWrite.",
  ".claude/agents/notes.md": "No front matter.",
  ".claude/workflows/fine.js": `export const meta = { description: "Is fine" };\nlog("Date.now()");\nreturn agent("a", { agentType: "Explore" });`,
  ".claude/workflows/imports.js": `\nimport fs from "node:fs";`,
  ".claude/workflows/odd.ts": [
    `const ROLES = { known: "plugin:writer", unknown: "nobody" } as const;`,
    `await agent("a", { agentType: ROLES.known, model: "opus", stallMs: 1 });`,
    `await agent("b", { agentType: args ? ROLES.unknown : "general" });`,
    `await agent("c", { agentType: args.role });`,
    `await workflow("missing");`,
    `return [Date.now(), process.env, typeof Buffer];`,
    `agent("d", { schema: { type: "object", properties: { type: { type: "text" } } } });`,
  ].join("\r\n"),
};

test("check reports by line what will not compile or resolve, at no cost", async () => {
  const project = await createProject({ files });
  const { code, stdout, stderr } = await project.cli("check");
  expect(stdout.trimEnd().split("\n")).toEqual(
    matching(
      /^.claude\/workflows\/imports.js:2:1: error: A script cannot import "node:fs".*job\(\)/,
      /odd.ts:1:\d+: error: There is no role "nobody"/,
      /odd.ts:2:\d+: warning: The model "opus" is not set up, so step\/stand-in stands in/,
      /odd.ts:2:\d+: warning: agent\(\) has no option "stallMs"/,
      /odd.ts:4:\d+: note: .*only --rehearse can check it/,
      /odd.ts:5:\d+: error: .*"missing"/,
      /^ {2}Not searched: .*imports.js/,
      /odd.ts:6:9: error: Date.now\(\) is not available/,
      /odd.ts:6:21: error: process is not defined.*--args/,
      /odd.ts:7:\d+: error: A schema has no type "text"/,
      '.claude/agents/writer.md:4:14: warning: unknown tool "Teleport" grants nothing.',
      /^.claude\/agents\/notes.md: error: It is skipped: it has no front matter/,
    ),
  );
  expect([code, stderr]).toEqual([2, "Checked 3 scripts and 2 roles: 7 errors, 3 warnings.\n"]);
  expect(await project.cli("check", "fine", "--json")).toMatchObject({
    code: 0,
    json: [{ file: ".claude/workflows/fine.js", kind: "script", problems: [] }],
  });
  expect([project.runIds(), project.model.turns]).toEqual([[], []]);
});

test("a rehearsal goes on past a missing role, and workflows lists it with the saved scripts", async () => {
  const project = await createProject({ files });
  const run = await project.run(
    `phase("One"); await agent("a", { agentType: "nobody" }); phase("Two"); return pipeline([1, 2], (n) => agent("b" + n));`,
    "--rehearse",
  );
  expect(run).toMatchObject({ code: 3, value: ["[rehearsed answer to: b1]", "[rehearsed answer to: b2]"] });
  expect(run.stderr).toMatch(/- a \[\w+\]: There is no role "nobody".*\n +PHASE +AGENTS\n +One +1\n +Two +2\n/);

  const { json, stderr } = await project.cli("workflows", "--json");
  expect(json.runs).toMatchObject([{ runId: run.runId, rehearsal: true }]);
  expect(json.scripts).toContainEqual(
    expect.objectContaining({ name: "fine", description: "Is fine", source: "project" }),
  );
  expect(json.scripts).toContainEqual(expect.objectContaining({ name: "audit", source: "bundled" }));
  expect(stderr).toContain("imports.js:2:1");
});

test("doctor finds nothing wrong with a good set-up, and says how to mend each part of a bad one", async () => {
  const provider = createServer(({ headers }, response) =>
    response.writeHead(headers.authorization === `Bearer ${KEY}` ? 200 : 401).end(),
  );
  const STEP_BASE_URL = `http://127.0.0.1:${await listen(provider)}/v1`;
  onTestFinished(() => void provider.close());
  const project = await createProject({ files: { a: "" } });
  const doctor = (env) => project.spawn(["doctor", "--json"], { env: { STEP_BASE_URL, ...env } }).done;

  project.write({ ".stepcode/config.toml": "[agents]\nmax_dept = 2" });
  const bad = await doctor({ STEP_API_KEY: "another", TEMPORAL_NAMESPACE: "nowhere" });
  expect(bad.code).toBe(1);
  expect(bad.json.map(({ name, status, text }) => `${name} ${status} ${text}`)).toEqual(
    matching(
      /^engine error Cannot use the namespace "nowhere"/,
      /^config warning .*agents.max_dept is not a setting/,
      /^model error .*rejects the key \(HTTP 401\). Set STEP_API_KEY/,
      /^git warning The repository has no commit/,
      /^shell ok/,
      /^files ok/,
      /^sandbox /,
    ),
  );

  project.write({ ".stepcode/config.toml": "" });
  project.commit();
  const good = await doctor();
  expect([good.code, ...new Set(good.json.map(({ status }) => status))]).toEqual([0, "ok"]);
});
