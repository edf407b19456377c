import { execFile } from "node:child_process";
import { promisify } from "node:util";

export async function gitBytes(cwd: string, args: string[], input?: Buffer): Promise<Buffer> {
  const running = promisify(execFile)("git", args, { cwd, encoding: "buffer", maxBuffer: 2 ** 30 });
  running.child.stdin?.end(input);
  return (await running).stdout;
}
