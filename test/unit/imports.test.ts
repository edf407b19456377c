import { join } from "node:path";
import { testWorkflow } from "stepflow/testing";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/project.js";

/** Runs the first of the files. */
function run(files, options) {
  const cwd = scratchFolder(files);
  return testWorkflow(join(cwd, Object.keys(files)[0]), { cwd, ...options });
}

const packageFiles = (name, files, manifest) =>
  Object.fromEntries(
    Object.entries({ "package.json": JSON.stringify({ name, ...manifest }), ...files }).map(([file, text]) => [
      `node_modules/${name}/${file}`,
      text,
    ]),
  );

test.each([
  "export default async function (given) { return [given, 1]; }",
  "export default function main(given) { return [given, later]; }\nconst later = 1 // last",
  "const args = 1;\nexport default async (given) => [given, args]",
  "async function main(given) { return [given, 1]; }\nexport { main as default };",
  "export { default } from './body.js';",
  "import body from './body.js';\nreturn body(args);",
])("%j is a script's body", async (source) => {
  const files = { "a.js": source, "body.js": "export default (given) => [given, 1];" };
  expect((await run(files, { args: "x" })).result).toEqual(["x", 1]);
});

test("each kind of import works, however its file was saved", async () => {
  const files = {
    "flow/a.ts": `
      import { count, next, type Shape, Unused } from "./counter.js";
      import * as data from "../data.JSON";
      import prompt from "./prompt.hbs";
      import code from "./counter.ts" with { type: "text" };
      import double from "double";
      import { log } from "@lib/log";
      import "stepflow/globals";
      next();
      return [count, data.default, prompt, code.includes("enum"), double(2), log];`,
    "flow/counter.ts": `
      export interface Unused {}
      enum Step { One = 1 }
      export let count: number = (await job("wc")).exitCode;
      export const next = () => (log("next"), (count += Step.One));`,
    "flow/prompt.hbs": "Grüße\n${x} `b`\n",
    "data.JSON": `{ "a": [1] }`,
    "lib/log.js": `export const log = "mine";`,
    "tsconfig.json": `{ "compilerOptions": { "paths": { "@lib/*": ["./lib/*"] } } }`,
    ...packageFiles("double", { "index.js": `try { require("fs"); } catch {}\nmodule.exports = (n) => n * 2;` }),
  };
  const expected = { result: [1, { a: [1] }, files["flow/prompt.hbs"], true, 4, "mine"], logs: ["next"] };
  expect(await run(files)).toMatchObject(expected);
  const onWindows = Object.entries(files).map(([name, text]) => [name, `\uFEFF${text.replaceAll("\n", "\r\n")}`]);
  expect(await run(Object.fromEntries(onWindows))).toMatchObject(expected);
});

test.each([
  [`import fs from "node:fs";`, /^a.ts:2:1: .*"node:fs", which needs Node.*job\(\)/],
  [`import "./uses-node.js";`, /^uses-node.js:2:\d+: .*"child_process", which needs Node.*job\(\)/],
  [
    `import "outer";`,
    /^a.ts:2:1: The package "outer" .*node_modules\/inner\/index.js:1. .*"fs", which needs Node.*job\(\)/,
  ],
  [`import "./uses-outer.js";`, /^uses-outer.js:3:1: The package "outer"/],
  [`import "./gone.js";`, /^a.ts:2:1: There is no file ".\/gone.js"/],
  [`import "gone";`, /^a.ts:2:1: There is no module "gone". Install/],
  [`import { b } from "./empty.js"; log(b);`, /^a.ts:2:1: No matching export in "empty.js" for import "b"/],
  [`import "./broken.ts";`, /^broken.ts:2:11: Unexpected ";"/],
  [`import "./meta.js";`, /^meta.js:1:5: .*no import.meta/],
  [`import "https://example.test/a.js";`, /^a.ts:2:1: .*from an address/],
  [`import { agent } from "stepflow"; agent("a");`, /^a.ts:2:1: .*are globals/],
  [`import "./image.png";`, /^a.ts:2:1: .*image.png is not UTF-8/],
  [`import "./large.txt";`, /^a.ts:2:1: .*8 MiB/],
])("%j is refused with its place", async (line, message) => {
  const files = {
    "a.ts": `// first\n${line}`,
    "uses-node.js": `\nconst { exec } = require("child_process");`,
    "uses-outer.js": `\n\nimport "outer";`,
    "empty.js": "export const a = 1;",
    "broken.ts": "\nconst a = ;",
    "meta.js": "log(import.meta.url);",
    "image.png": Buffer.from([0x89, 0x50]),
    "large.txt": line.includes("large") ? "x".repeat(9e6) : "",
    ...packageFiles("outer", { "index.js": `require("inner");` }),
    ...packageFiles("inner", { "index.js": `require("fs");` }),
  };
  await expect(run(files)).rejects.toThrow(message);
});

test("errors and warnings name the line that the user wrote", async () => {
  const files = {
    "a.ts": `import * as steps from "./my lib/steps.js";\nawait steps[args]();`,
    "my lib/steps.ts": [
      `import { fail } from "thrower";`,
      `type Padding = { a: string };`,
      `export function own(): void { null.a; }`,
      `export const viaPackage = () =>`,
      `  [fail()];`,
      `export const call = () => agent("Read " + [][0]);`,
    ].join("\n"),
    ...packageFiles("thrower", { "index.js": `exports.fail = () => { throw new Error("No"); };` }),
  };
  const errorOf = async (args) => (await run(files, { args })).failures.at(-1).error;
  expect(await errorOf("own")).toMatch(/^my lib\/steps.ts:3:\d+: TypeError/);
  expect(await errorOf("viaPackage")).toMatch(/^my lib\/steps.ts:5:\d+: No/);
  expect((await run(files, { args: "call" })).warnings[0]).toMatch(/^my lib\/steps.ts:6:\d+: .*"undefined"/);
  expect(await errorOf("missing")).toMatch(/^a.ts:2:\d+: TypeError/);
});

test("a module has no more reach than the script", async () => {
  const probe = "[typeof process, typeof WebAssembly, typeof fetch, typeof runner].join()";
  const { result } = await run(
    {
      "a.js": `import * as found from "./probe.js";\nreturn found;`,
      "probe.js": `
      export const seen = [${probe}, agent.constructor("return ${probe}")()];
      export const loaded = await import("node:" + args).then(() => "loaded", () => "refused");
      export let clock;
      try { clock = Date.now(); } catch { clock = "refused"; }`,
    },
    { args: "fs" },
  );
  const none = "undefined,undefined,undefined,undefined";
  expect(result).toEqual({ seen: [none, none], loaded: "refused", clock: "refused" });
});

test("a package may use the clock and random numbers only to load itself", async () => {
  const dice = "exports.tag = [Date.now(), +new Date(), Math.random() < 1];\nexports.roll = () => Math.random();";
  const files = { "early.js": `require("dice").roll();`, ...packageFiles("dice", { "index.js": dice }) };
  const outcomeOf = async (source) => {
    const { result, failures } = await run({ "a.js": source, ...files });
    return result ?? failures[0].error;
  };
  expect(await outcomeOf(`import { tag } from "dice"; return tag;`)).toEqual([0, 0, true]);
  expect(await outcomeOf(`import { roll } from "dice"; return roll();`)).toMatch(/^a.js:1:\d+: Math.random/);
  expect(await outcomeOf(`import "./early.js";`)).toMatch(/^early.js:1:\d+: Math.random/);
});

test("an answer that keeps failing a refinement fails the run, even if the script catches it", async () => {
  const source = `
    import { z } from "zod";
    const schema = z.object({ n: z.number() }).refine(({ n }) => n > 1, "too small");
    return agent("Count", { schema, retries: 2, label: "count" }).catch(() => "caught");`;
  const ran = await run({ "a.js": source }, { answers: { count: { n: 1 } } });
  expect(ran).toMatchObject({ status: "partial", result: "caught", failures: [{ label: "count" }] });
  expect(ran.failures[0].error).toMatch(/^a.js:4:\d+: .*too small/);
  expect(ran.calls).toHaveLength(2);
  expect(await run({ "a.js": source })).toMatchObject({ status: "completed", result: { n: 1 } });
});

test("a project's zod is used only if it can give a JSON Schema", async () => {
  const source = `import { z } from "zod";\nreturn typeof z;`;
  const withZod = (version) =>
    run({ "a.js": source, ...packageFiles("zod", { "index.js": "export const z = 1;" }, { version }) });
  expect((await withZod("3.25.0")).result).toBe("object");
  expect((await withZod("4.10.0")).result).toBe("number");
});

test.each([
  [`import { z } from "zod";`, "z.object({ at: z.date() })", /must describe JSON.*Date/],
  [`import { z } from "zod";`, "{ ok: z.boolean() }", /Wrap them in z.object/],
  [`import { z } from "zod/v3";`, "z.string()", /cannot give itself as JSON Schema/],
])("%s %s is no schema for an answer", async (line, schema, message) => {
  const { failures, calls } = await run({ "a.js": `${line}\nawait agent("a", { schema: ${schema} });` });
  expect(failures[0].error).toMatch(/^a.js:2:/);
  expect(failures[0].error).toMatch(message);
  expect(calls).toEqual([]);
});

test("a JSON Schema that lacks its wrapper is warned of", async () => {
  const { warnings } = await run({ "a.js": `await agent("a", { schema: { ok: { type: "boolean" } } });` });
  expect(warnings).toEqual([expect.stringMatching(/^a.js:1:\d+: the schema accepts any answer/)]);
});
