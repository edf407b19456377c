import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../support/machine.js";
import { scratchFolder } from "../support/project.js";

test("processes hold a lock one at a time, and one that dies holding it frees it", async () => {
  const cwd = scratchFolder({ count: "0" });
  const program = `
    import { readFile, writeFile } from "node:fs/promises";
    import { Lock } from ${JSON.stringify(join(ROOT, "dist/project/system/lock.js"))};
    for (let turn = 1; ; turn++) {
      await new Lock("lock").hold(async () => {
        await writeFile("count", String(Number(await readFile("count", "utf8")) + 1));
        if (turn === 20) process.exit(0);
      });
    }`;
  const contend = () => promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], { cwd, env: {} });
  await Promise.all([contend(), contend(), contend(), contend()]);
  expect(readFileSync(join(cwd, "count"), "utf8")).toBe("80");
});
