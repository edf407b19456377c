import fc from "fast-check";
import { expect, test } from "vitest";
import { parseArgs } from "../../client/project.js";
import { checkArgs } from "../../project/scripts/args.js";
import { parseScriptText } from "../../project/scripts/load.js";
import { findSavedScript } from "../../project/scripts/saved.js";
import { UsageError } from "../../protocol/errors.js";
import { argsExamples, argsHelp } from "../../protocol/wording/script-args.js";

test.each([
  ['{"n": 1}', { n: 1 }, 0],
  ["null", null, 0],
  ["src/api", "src/api", 0],
  ["[1,]", "[1,]", 1],
])("the args %s", (text, expected, warnings) => {
  const notices = [];
  expect([parseArgs(text, (notice) => notices.push(notice)).args, notices.length]).toEqual([expected, warnings]);
});

const scriptWith = (args) => parseScriptText("/", `export const meta = ${JSON.stringify({ args }, null, 1)};`);
const typed = (text) => (text === undefined ? {} : parseArgs(text, () => undefined));
const object = (properties, more) => ({ type: "object", properties, ...more });
const STRING = { type: "string" };

test.each([
  [object({ n: { default: 3 } }), undefined, { n: 3 }],
  [object({ n: { default: 3 } }), "null", { n: 3 }],
  [object({ a: object({ b: { default: 1 } }, { default: {} }) }), "{}", { a: { b: 1 } }],
  [{ $ref: "#/$defs/a", $defs: { a: object({ n: { default: 3 } }) } }, undefined, { n: 3 }],
  [{ type: "string", default: "src" }, undefined, "src"],
  [{ type: ["string", "null"] }, undefined, undefined],
  [{ type: ["object", "null"] }, "null", null],
  [STRING, "123", "123"],
  [STRING, "true", "true"],
  [STRING, "null", "null"],
  [STRING, '{"a": 1}', '{"a": 1}'],
  [STRING, '"123"', "123"],
  [{ enum: ["1", "2"] }, "2", "2"],
  [{ anyOf: [STRING, { type: "integer" }] }, "12", 12],
  [{ type: ["string", "number"] }, "1234e56", "1234e56"],
  [{ type: ["string", "object"] }, "true", "true"],
])("%j makes the args %s into %j", async (schema, text, expected) => {
  expect(await checkArgs(scriptWith(schema), typed(text))).toEqual(expected);
});

test.each([
  [STRING, undefined, "workflow needs args, and was given none. Give it a string."],
  [STRING, 123, "args must be a string, but is 123."],
  [{ ...STRING, $async: true }, 123, "args must be a string"],
  [
    object({ a: { description: "The folder" } }, { required: ["a"] }),
    undefined,
    "args.a is missing. Add it: The folder",
  ],
  [object({}, { required: ["constructor"] }), {}, "args.constructor is missing."],
  [
    object({ dir: STRING }, { additionalProperties: false }),
    { "d r": 1 },
    'args["d r"] is unknown. Leave it out, or use one of dir.',
  ],
  [
    object({ a: { items: { type: "string", enum: ["x", "y"] } } }),
    { a: ["x", 1] },
    /: args.a\[1\] must be one of "x", "y", but is 1.$/,
  ],
  [{ anyOf: [STRING, { const: false }] }, true, /: args must be a string or false, but is true.$/],
  [{ oneOf: [STRING, object({ n: { minimum: 1 } })] }, { n: 0 }, /: args.n must be >= 1, but is 0.$/],
  [{ anyOf: [{ required: ["a"] }, { required: ["b"] }] }, {}, /a is missing.*b is missing.*one of the forms/s],
  [
    { type: "array", items: STRING },
    Array(100_000).fill(0),
    /\[11\] must be a string, but is 0.\n- There are more problems.$/,
  ],
  [object({ a: { type: "strng" } }), {}, /^workflow.js:6:13: .*a.type must be one of .* but is "strng"/],
  [{ type: "objct" }, {}, /^workflow.js:3:11: meta.args is not a valid/],
  [object({ a: { pattern: "(" } }), {}, /^workflow.js:2:10: .*Invalid regular expression/],
])("refusal %#", async (schema, args, message) => {
  const checked = checkArgs(scriptWith(schema), { args });
  await expect(checked).rejects.toThrow(message);
  await expect(checked).rejects.toBeInstanceOf(UsageError);
});

test.each([
  ["a folder"],
  [["dir"]],
  [{ dir: "The folder" }],
  [{ dir: { type: "string", required: true } }],
  [{ type: "bug or feature", items: "the files" }],
  [{ type: "string", description: "The folder", required: true }],
  [{ type: "string", dir: "string" }],
  [{ title: "The title", description: "The body" }],
])("%j is no schema, so it gives a warning and checks nothing", async (args) => {
  const notices = [];
  expect(await checkArgs(scriptWith(args), { args: 7 }, (notice) => notices.push(notice))).toBe(7);
  expect(notices).toEqual([{ kind: "warning", text: expect.stringContaining("not checked") }]);
});

test("a number that loses a digit gives a warning, and the caller's args gain no defaults", async () => {
  const [notices, args] = [[], {}];
  expect(await checkArgs(scriptWith(undefined), typed("1.10"), ({ text }) => notices.push(text))).toBe(1.1);
  expect(notices).toEqual([expect.stringContaining("The args 1.10 are read as the number 1.1.")]);
  expect([await checkArgs(scriptWith(object({ n: { default: 3 } })), { args }), args]).toEqual([{ n: 3 }, {}]);
});

test.each([
  ["audit", [undefined, null, 2024, { test: false }, { test: null, sceptics: 1 }]],
  ["review", [undefined, 1234567, { base: 1234567, timeoutMs: null }]],
  ["fix", [{ command: "a", timeoutMs: 0, advice: null, changeTests: true, protect: ["b"] }]],
  ["migrate", ["a", { task: "a", test: null, setup: null, approveAfter: 0, repairs: 0, changeTests: ["b"] }]],
])("%s takes its own examples, and each other form of its args", async (name, others) => {
  const script = findSavedScript({ cwd: "/" }, name);
  for (const given of [...argsExamples(script.meta.args).map(typed), ...others.map((args) => ({ args }))])
    await expect(checkArgs(script, given)).resolves.toBeDefined();
});

test("help spells out nested and referenced properties, and its example fits", async () => {
  const file = object({ path: STRING, more: { $ref: "#/$defs/file" } }, { required: ["path"] });
  const schema = object(
    { files: { type: "array", items: { $ref: "#/$defs/file" } }, n: { type: "integer", minimum: 2 } },
    { required: ["files", "n"], $defs: { file } },
  );
  expect(argsHelp(schema).map(({ name, type, notes }) => `${name}: ${type}; ${notes}`)).toEqual([
    "files: array of object; required",
    "files[].path: string; required",
    "files[].more: object; ",
    "files[].more.path: string; required",
    "files[].more.more: object; ",
    "n: integer; required, at least 2",
  ]);
  const [example] = argsExamples(schema);
  expect(await checkArgs(scriptWith(schema), typed(example))).toEqual({ files: [{ path: "<path>" }], n: 2 });
});

test("help can be made from any schema, since the dashboard shows invalid ones too", () => {
  const keys = ["type", "properties", "items", "required", "enum", "anyOf", "allOf", "$ref", "default", "examples"];
  const { value } = fc.letrec((tie) => ({
    value: fc.dictionary(fc.constantFrom(...keys), tie("part"), { maxKeys: 4 }),
    part: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("object", "array", "#", "#/items", null, 1),
      tie("value"),
      fc.array(tie("part"), { maxLength: 3 }),
    ),
  }));
  fc.assert(
    fc.property(value, (schema) => {
      const texts = [...argsHelp(schema).flatMap(Object.values), ...argsExamples(schema)];
      expect(texts.filter((text) => typeof text !== "string")).toEqual([]);
    }),
    { numRuns: 1000 },
  );
});
