import { spawnSync } from "node:child_process";

/**
 * Whether standard error is a terminal that can be redrawn, and this process is in its foreground. A background process
 * would be suspended for reading keys.
 */
export function canDrawLive(): boolean {
  if (!process.stderr.isTTY || !process.stderr.columns || process.env["TERM"] === "dumb") return false;
  const { status, stdout } = spawnSync("ps", ["-o", "stat=", "-p", `${process.pid}`], { encoding: "utf8" });
  return status !== 0 || stdout.includes("+");
}
