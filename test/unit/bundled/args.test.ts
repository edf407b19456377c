import { expect, test } from "vitest";
import { matching } from "../../support/matching.js";
import { errorsOf, testScript } from "../../support/script.js";

test("args that would be misread are refused", async () => {
  const given = [
    ["migrate", { task: "a", tests: "false" }],
    ["migrate", { task: "a", items: [{ file: "a" }] }],
    ["review", ["main"]],
  ];
  const run = await testScript(`for (const call of ${JSON.stringify(given)}) await workflow(...call).catch(() => {});`);
  expect(errorsOf(run)).toEqual(
    matching(/args.tests is unknown/, /args.items\[0\] must be a string/, /or an object, but is \["main"\]/),
  );
});
