import { spawn } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { packagePath } from "../project/paths.js";
import type { RunEnvironment } from "./environment.js";

export interface CliResult {
  /** `null` if a signal ended it. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
}

/**
 * Runs a `stepflow` command as if the user had typed it in `cwd`, in a shell with that environment. The host has no
 * variables of its own, and a command reads its config and keys from the process that it runs in.
 */
export async function runCli(args: string[], cwd: string, environment: RunEnvironment): Promise<CliResult> {
  const { node, umask, variables } = environment;
  const command = [node, packagePath("dist", "cli", "main.js"), ...args];
  const child = spawn("/bin/sh", ["-c", `umask ${umask.toString(8)} && exec "$@"`, "sh", ...command], {
    cwd,
    env: variables,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const [stdout, stderr] = await Promise.all([buffer(child.stdout), buffer(child.stderr), once(child, "close")]);
  return { exitCode: child.exitCode, stdout: stdout.toString(), stderr: stderr.toString() };
}
