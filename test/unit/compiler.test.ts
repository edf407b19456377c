import fc from "fast-check";
import { expect, test } from "vitest";
import { compileScript } from "../../project/scripts/compile.js";
import { UsageError } from "../../protocol/errors.js";

test("meta is read as written, whatever text it holds", () => {
  const text = fc.string({ unit: "binary" });
  fc.assert(
    fc.property(text, fc.array(text), (description, titles) => {
      const meta = { description, phases: titles.map((title) => ({ title })) };
      expect(compileScript(`export const meta = ${JSON.stringify(meta)};\nreturn 1;`, "a.js").meta).toEqual(meta);
    }),
  );
});

test("any mix of fragments either compiles with no line moved, or is refused with its place", () => {
  const fragments = fc.constantFrom(
    "export const meta = {\n name: 'a' }",
    "export function f() {}",
    "export {}",
    "export default async function (args) {}",
    "export\ndefault (f)",
    "export { default } from 'y'",
    "import {\n a as b } from 'y' with { type: 'text' }",
    "return 1",
    "await g()",
    "import x from 'y'",
    "import('y')",
    "// import 'y'",
    "'import x'",
    "let n: number",
    "{",
    "}",
    "`",
    "(",
    "",
  );
  fc.assert(
    fc.property(fc.array(fragments, { maxLength: 5 }), fc.constantFrom("a.js", "a.ts"), (lines, file) => {
      const source = lines.join("\n");
      let code;
      try {
        ({ code } = compileScript(source, file));
      } catch (error) {
        expect(error).toBeInstanceOf(UsageError);
        expect(error.message).toMatch(/^a\.[jt]s:\d+:\d+: /);
        return;
      }
      expect(code.replace(/\n;return \S+$/, "").split("\n")).toHaveLength(source.split("\n").length);
      expect(() => new (async () => {}).constructor(code)).not.toThrow();
    }),
    { numRuns: 500 },
  );
});

test.each([
  ["export const meta = { name: prefix + 'a' };", /a.js:1:29: meta must be a literal/],
  ["export const meta = { phases: [{ detail: 'a' }] };", /needs a title/],
  ["\nexport default { name: 'a' };", /a.js:2:1: .*export default async function/],
  ["export default () => 1;\nif (args) return 2;", /a.js:2:11: .*before its default export/],
  ["import a from 'a';\nexport async function run() {}", /a.js:2:1: Nothing calls/],
  ["import { z } from 'zod';\nexport const A = z.string().min(1), f = () => agent('a');", /a.js:2:1: Nothing calls/],
  ["import { meta } from './meta.js';\nexport { meta };\nreturn 1;", /a.js:2:1: meta is read without running/],
  ["export { meta } from './meta.js';", /a.js:1:1: meta is read without running/],
  ["const a = await import('./a.js');", /a.js:1:17: .*at the top level/],
  ["const here = import.meta.url;", /a.js:1:14: .*no import.meta/],
])("%j is refused", (source, message) => {
  expect(() => compileScript(source, "a.js")).toThrow(message);
});

test.each([
  "export const meta = {};",
  "export const answer = agent('a');",
  "export function main() {}\nconst done = main();",
  "import { work } from './work.js';\nexport const done = await work();",
])("%j may do work, or exports only meta, and so is a script", (source) => {
  expect(() => compileScript(source, "a.js")).not.toThrow();
});
