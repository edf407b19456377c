import { expect, test } from "vitest";
import { createProject } from "../../support/project.js";

const schema = {
  type: "object",
  required: ["dir"],
  properties: { dir: { type: "string", description: "The \u001b[31mfolder" }, depth: { enum: [1, 2], default: 1 } },
};
const files = {
  ".claude/workflows/tidy.js": `export const meta = ${JSON.stringify({ description: "Tidies", phases: ["Look"], args: schema })};\nreturn args;`,
  "broken.ts": 'export const meta = {\n  args: { type: "object", required: "dir" },\n};',
  "prose.js": 'export const meta = { args: "a folder" };\nreturn args;',
  "text.js": 'export const meta = { args: { type: "string" } };\nreturn args;',
  "bad.json": '{"dir": 1}',
};

test("bad args and bad schemas start nothing, and --help shows a script's args as text", async () => {
  const project = await createProject({ files, ownHost: {} });
  const refusals = [
    [["run", "tidy"], /^Error: tidy cannot take these args: args.dir is missing. Add it: The \\u001b\[31mfolder\n$/],
    [["run", "tidy", "--args-file", "bad.json"], /args.dir must be a string, but is 1/],
    [["schedule", "add", "nightly", "tidy", "--every", "1h"], /args.dir is missing/],
    [["run", "broken.ts"], /broken.ts:2:\d+: meta.args is not a valid JSON Schema: .*required must be an array/],
  ];
  for (const [words, message] of refusals)
    expect(await project.cli(...words)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect((await project.cli("check", "broken.ts", "prose.js")).stdout).toMatch(
    /^broken.ts:2:\d+: error: meta.args .*\nprose.js: warning: .*not checked/,
  );

  expect((await project.cli("run", "tidy", "--help")).stdout).toBe(`Usage: stepflow run tidy [options]

Tidies

Phases:
  Look

Args:
  dir: string (required)
      The \\u001b[31mfolder
  depth: 1 or 2 (default 1)

Example:
  stepflow run tidy --args '{"dir":"<dir>"}'

For the options that every run takes: stepflow run --help
`);
  expect((await project.cli("run", "--help")).stdout).toContain("--args-file");
  expect((await project.cli("workflows", "--json")).json.scripts[0]).toMatchObject({ name: "tidy", args: schema });
  expect([project.runIds(), (await project.engineStatus()).host]).toEqual([[], null]);
});

test("a run gets its defaults, and resume and workflow() check the args again", async () => {
  const project = await createProject({ files });
  expect(await project.turn("run", "tidy", "--args", '{"dir": "a"}')).toMatchObject({ value: { dir: "a", depth: 1 } });
  expect(await project.resume("--args", "{}")).toMatchObject({ code: 2, stderr: expect.stringContaining("args.dir") });
  expect(await project.resume("--script", "text.js")).toMatchObject({ code: 2 });
  expect(await project.resume("--script", "text.js", "--args", "1.10")).toMatchObject({ code: 0, value: "1.10" });

  const nested = await project.run(
    `return [await workflow("tidy", { dir: "b", depth: 3 }).catch(String), await workflow({ scriptPath: "prose.js" }, 5)];`,
  );
  expect(nested.value).toEqual([expect.stringContaining("args.depth must be one of 1, 2, but is 3."), 5]);
  expect(nested.warnings).toEqual([expect.stringMatching(/prose.js: .*not checked/)]);
});
