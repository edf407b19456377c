import { execFile } from "node:child_process";
import { createWriteStream } from "node:fs";
import { copyFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { makePrivateFolder } from "../../project/system/files.js";
import type { Notify } from "../../protocol/notices.js";

const run = promisify(execFile);

/** `fill` puts the program into a scratch folder. It reaches `target` only once it is whole and runs. */
async function installAs(target: string, fill: (scratch: string) => Promise<void>): Promise<void> {
  const scratch = `${target}.partial`;
  await rm(scratch, { recursive: true, force: true });
  await makePrivateFolder(scratch);
  try {
    await fill(scratch);
    await run(join(scratch, "temporal"), ["--version"]);
    await rename(join(scratch, "temporal"), target);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

export function installFromConda(conda: string, version: string, target: string): Promise<void> {
  return installAs(target, async (scratch) => {
    const prefix = join(scratch, "environment");
    const source = ["--override-channels", "--channel", "conda-forge", `temporalio-cli=${version}`];
    await run(conda, ["create", "--yes", "--quiet", "--prefix", prefix, ...source]);
    await copyFile(join(prefix, "bin", "temporal"), join(scratch, "temporal"));
  });
}

export function download(base: string, version: string, target: string, notify: Notify): Promise<void> {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  return installAs(target, async (scratch) => {
    const response = await fetch(`${base.replace(/\/$/, "")}/v${version}?platform=${process.platform}&arch=${arch}`);
    if (!response.ok || !response.body) throw new Error(`the server answered with HTTP ${response.status}`);
    const total = Number(response.headers.get("content-length"));
    async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      let received = 0;
      for await (const chunk of chunks) {
        received += chunk.length;
        if (total > 0) notify({ kind: "progress", text: "Downloading", fraction: Math.min(1, received / total) });
        yield chunk;
      }
    }
    const archive = join(scratch, "temporal.tar.gz");
    await pipeline(counted(response.body), createWriteStream(archive));
    await run("tar", ["-xzf", archive, "-C", scratch, "temporal"]);
  });
}
