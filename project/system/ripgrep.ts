import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

/** The package finds its binary relative to its own folder, so it must not be bundled into the worker. */
function ripgrepPath(): string {
  return (createRequire(import.meta.url)("@vscode/ripgrep") as typeof import("@vscode/ripgrep")).rgPath;
}

const COMMON_FLAGS = ["--no-config", "--no-messages", "--no-require-git", "--hidden", "--glob=!.git", "--sort=path"];

/** Yields ripgrep's output lines for `root`. The process is killed as soon as the caller stops iterating. */
export async function* ripgrep(flags: string[], root: string, signal?: AbortSignal): AsyncGenerator<string> {
  const child = spawn(ripgrepPath(), [...COMMON_FLAGS, ...flags, "--", root], { stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  const stderr = text(child.stderr);
  try {
    yield* createInterface({ input: child.stdout, crlfDelay: Infinity, signal });
    signal?.throwIfAborted();
    if (await stderr) throw new Error((await stderr).replace(/^rg: /, "").trim());
  } finally {
    child.kill();
  }
}

/** The files at or under `root` that git does not ignore, sorted by path. */
export function filesIn(root: string, signal?: AbortSignal): AsyncGenerator<string> {
  return ripgrep(["--files"], root, signal);
}
