import { expect, test } from "vitest";
import { parseArgs } from "../../client/project.js";

test.each([
  ['{"n": 1}', { n: 1 }, 0],
  ["null", null, 0],
  ["src/api", "src/api", 0],
  ["[1,]", "[1,]", 1],
])("the args %s", (text, expected, warnings) => {
  const notices = [];
  expect([parseArgs(text, (notice) => notices.push(notice)).args, notices.length]).toEqual([expected, warnings]);
});
