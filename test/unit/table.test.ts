import { expect, test } from "vitest";
import { table } from "../../cli/views/table.js";

test("columns are two spaces apart, and lines keep their indent and have no trailing spaces", () => {
  const rows = [
    ["TASK", "", "LABEL"],
    ["  a1", "", ""],
    ["a1.12", "", "two  words"],
  ];
  expect(table(rows)).toEqual(["TASK     LABEL", "  a1", "a1.12    two  words"]);
  expect(table([])).toEqual([]);
});

test("a CJK character takes two columns", () => {
  const rows = [
    ["PHASE", "AGENTS"],
    ["代码审查", "3"],
    ["テスト", "12"],
  ];
  expect(table(rows)).toEqual(["PHASE     AGENTS", "代码审查  3", "テスト    12"]);
});

test("a row with control characters stays on one line", () => {
  expect(table([["a\tb\nc", "\x01"]])).toEqual(["a b c  \\u0001"]);
});
