import { execFile, execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Lock } from "../../project/system/lock.js";
import { MACHINE } from "../../project/system/machines.js";
import { identifySelf } from "../../project/system/processes.js";
import { ROOT } from "../support/machine.js";
import { danglingLinks, scratchFolder } from "../support/project.js";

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
  expect(danglingLinks(cwd)).toEqual([]);
  expect(readdirSync(join(cwd, "lock")).filter((name) => /^\d+$/.test(name)).length).toBeLessThanOrEqual(32);
});

test("a copy of a held lock is free, and a lock whose files are deleted is taken again by its holder", async () => {
  const cwd = scratchFolder();
  const lock = new Lock(join(cwd, "lock"));
  await lock.hold(async () => {
    for (const flag of ["-a", "-RL"]) {
      execFileSync("cp", [flag, "lock", `copy${flag}`], { cwd });
      const copy = new Lock(join(cwd, `copy${flag}`));
      expect(copy.tryAcquire("command")).toBe(true);
      copy.release();
    }
    expect(new Lock(join(cwd, "lock")).tryAcquire("command")).toBe(false);
    rmSync(join(cwd, "lock"), { recursive: true });
    await expect.poll(() => lock.holder()?.pid).toBe(process.pid);
  });
  expect(lock.holder()).toBeUndefined();
});

test("a lock in format 1 is respected while its holder lives, and its dangling link is mended", () => {
  const holder = { ...identifySelf(), host: MACHINE, purpose: "command" };
  const [held, crashed, freed] = [holder, { ...holder, started: "earlier" }, null].map((target) => {
    const folder = scratchFolder();
    symlinkSync(JSON.stringify(target), join(folder, "3"));
    new Lock(folder).repair();
    expect(danglingLinks(folder)).toEqual([]);
    return folder;
  });
  expect([held, crashed, freed].map((folder) => new Lock(folder).holder())).toEqual([holder, undefined, undefined]);
  expect(readdirSync(crashed)).toEqual(["4", "null"]);
});
