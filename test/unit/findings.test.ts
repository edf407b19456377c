import fc from "fast-check";
import { expect, test } from "vitest";
import { findTestCommand } from "../../activities/findings/test-command.js";
import { parseDuration } from "../../protocol/duration.js";
import { judgeStep } from "../../protocol/findings/proof.js";
import { findQuote } from "../../protocol/findings/quote.js";
import { matching } from "../support/matching.js";
import { scratchFolder } from "../support/project.js";
import { errorsOf, testScript } from "../support/script.js";

test("a quote is found at its own line, however the file's white space is saved", () => {
  const line = fc.string({ unit: "grapheme-ascii" }).filter((text) => text.trim() !== "");
  fc.assert(
    fc.property(
      fc.array(line, { minLength: 1 }),
      fc.nat(),
      fc.constantFrom("\n", "\r\n", " \n\t"),
      (lines, pick, end) => {
        const at = pick % lines.length;
        const quoted = lines.slice(at, at + 2).map((text, offset) => `<${at + offset}>${text}`);
        const text = lines.map((one, index) => `<${index}>${one}`).join(end);
        expect(findQuote(text, quoted.join("\n"), pick)).toMatchObject({ line: at + 1, endLine: at + quoted.length });
      },
    ),
  );
});

test("a duration is the sum of its parts, and anything else is refused", () => {
  fc.assert(
    fc.property(fc.nat(99), fc.nat(99), fc.integer({ min: 1, max: 999 }), (h, m, s) => {
      expect(parseDuration(`${h}h ${m}m${s}s`, "It")).toBe(((h * 60 + m) * 60 + s) * 1000);
    }),
  );
  for (const text of ["", "10", "0s", "-5m", "5 minutes", "1,5h", "400d"])
    expect(() => parseDuration(text, "It")).toThrow(/such as 90s/);
});

test.each([
  [{ expect: "fail" }, "SyntaxError: Unexpected token } in JSON at position 3", "held"],
  [{ expect: "fail" }, "E   ModuleNotFoundError: No module named 'a'", "doubtful"],
  [{ expect: "fail" }, "ReferenceError: asert is not defined", "doubtful"],
  [{ expect: "fail" }, 'npm error Missing script: "nope"', "doubtful"],
  [{ expect: "pass" }, "TypeError: a.b is not a function", "refuted"],
  [{ expect: "pass" }, "a.ts(1,1): error TS1005: ';' expected.", "unproved"],
  [{ expect: "pass" }, "ok 1 - throws a SyntaxError\nnot ok 2 - adds", "refuted"],
  [{ expect: "pass", base: "main" }, "TypeError: a.b is not a function", "unproved"],
  [{ expect: "pass", base: "main" }, "AssertionError: 1 == 2", "refuted"],
])("a step %o that fails with %j is %s", (step, output, kind) => {
  expect(judgeStep({ command: "x", ...step }, { exitCode: 1, output }).kind).toBe(kind);
});

test.each([
  [{ "package.json": '\uFEFF{ "scripts": { "test": "jest" } }', "pnpm-lock.yaml": "" }, "pnpm test"],
  [{ "package.json": '{ "scripts": { "test": "echo \\"Error: no test specified\\" && exit 1" } }' }, undefined],
  [{ "package.json": "{", Makefile: "all:\r\ntest: all\r\n" }, "make test"],
  [{ "tests/test_a.py": "" }, "python3 -m pytest"],
  [{ "go.mod": "" }, "go test ./..."],
])("the test command of %j is %s", (files, command) => {
  expect(findTestCommand(scratchFolder(files))).toBe(command);
});

test("a claim or a proof that cannot be read throws, and says what is needed", async () => {
  const run = await testScript(`const claim = { title: "a", path: "a" };
    await parallel([() => finding({ title: "a" }), () => finding({ ...claim, severity: "severe" }), () => finding({ ...claim, proof: "npm test" }),
      () => prove({ command: "a" }), () => prove([]), () => testCommand(1), () => pinCheck("a", { changeTests: "yes" })]);`);
  expect(errorsOf(run)).toEqual(
    matching(
      /needs a title and a path/,
      /one of critical, high/,
      /a step or a list/,
      /a command and an outcome/,
      /from 1 to 20/,
      /true, or a list/,
      /must be text/,
    ),
  );
});
