import { spawnSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { replaceFile } from "../../project/system/files.js";
import { ROOT } from "../support/machine.js";
import { scratchFolder } from "../support/project.js";

test("a file that is replaced keeps its mode", async () => {
  const path = join(scratchFolder({ tool: "old" }), "tool");
  chmodSync(path, 0o777);
  await replaceFile(path, "new");
  expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual(["new", 0o777]);
});

test("a write that is repeated after a crash takes the place of the draft that was left", async () => {
  const folder = scratchFolder({ ".draft": "half of a longer text" });
  await replaceFile(join(folder, "notes"), "new", { draftName: ".draft" });
  expect([readdirSync(folder), readFileSync(join(folder, "notes"), "utf8")]).toEqual([["notes"], "new"]);
});

test("a write that runs out of room half way fails, and leaves the file as it was", () => {
  const cwd = scratchFolder({ notes: "old" });
  const program = `
    import { replaceFile } from ${JSON.stringify(join(ROOT, "dist/project/system/files.js"))};
    await replaceFile("notes", "x".repeat(1e6)).catch(({ code }) => console.log(code));`;
  const limited = ["-c", 'ulimit -f 8; exec "$@"', "bash", process.execPath, "--input-type=module", "-e", program];
  expect(spawnSync("bash", limited, { cwd, encoding: "utf8", env: { PATH: process.env.PATH } }).stdout).toBe("EFBIG\n");
  expect([readdirSync(cwd), readFileSync(join(cwd, "notes"), "utf8")]).toEqual([["notes"], "old"]);
});
