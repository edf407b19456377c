import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { copyFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import type { Dispatcher } from "undici";
import { makePrivateFolder } from "../../project/system/folders.js";
import { redirectingDispatcherFor, targetOf } from "../../project/system/http.js";
import type { Notify } from "../../protocol/notices.js";
import { escapeRegExp } from "../../protocol/text.js";

const run = promisify(execFile);

export const RELEASES = "https://github.com/temporalio/cli/releases/download";

/** The default version's checksums, for a mirror that has no checksums.txt. */
const KNOWN_CHECKSUMS: Record<string, string> = {
  "temporal_cli_1.7.0_linux_amd64.tar.gz": "8b5de72e622f4ae062d0d5d948ca398de6212d63b2f25766a1cb810a3dc2d0ed",
  "temporal_cli_1.7.0_linux_arm64.tar.gz": "f78d8cf0353b4e04c9024f11e66eaba372f07efe9956de0f41cf03bd31c302f3",
  "temporal_cli_1.7.0_darwin_amd64.tar.gz": "a289156e464bdbb667a125b5e94abeab98a74814771ea4828731970cab4e907c",
  "temporal_cli_1.7.0_darwin_arm64.tar.gz": "88a59ea7b1a51309a873e2a914360865123d5b36528d55f8d7c34c6d79007fda",
};

/** `fill` puts the program into a scratch folder. The program is moved to `target` only if it is complete and runs. */
async function installAs(target: string, fill: (scratch: string) => Promise<void>): Promise<void> {
  const scratch = `${target}.partial`;
  await rm(scratch, { recursive: true, force: true });
  makePrivateFolder(scratch);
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

async function get(address: string): Promise<Dispatcher.ResponseData> {
  const url = new URL(address);
  const response = await (await redirectingDispatcherFor(url)).request({ ...targetOf(url), method: "GET" });
  if (response.statusCode === 200) return response;
  await response.body.dump();
  throw new Error(`the server answered with HTTP ${response.statusCode}`);
}

/** Returns the archive's checksum from the release's checksums.txt, or else from {@link KNOWN_CHECKSUMS}. */
async function checksumOf(archive: string, listUrl: string): Promise<string> {
  const list = await get(listUrl)
    .then(({ body }) => body.text())
    .catch(() => "");
  const line = new RegExp(`^([0-9a-f]{64}) +\\*?${escapeRegExp(archive)}\\s*$`, "im").exec(list);
  const checksum = line?.[1]?.toLowerCase() ?? KNOWN_CHECKSUMS[archive];
  if (!checksum) throw new Error(`${listUrl} has no checksum of ${archive}, so a download could not be checked`);
  return checksum;
}

/** Installs the program from Temporal's releases or a `mirror`. The checksum is verified before unpacking. */
export function download(mirror: string | null, version: string, target: string, notify: Notify): Promise<void> {
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  const name = `temporal_cli_${version}_${process.platform}_${arch}.tar.gz`;
  const release = `${(mirror ?? RELEASES).replace(/\/$/, "")}/v${version}`;
  return installAs(target, async (scratch) => {
    const expected = await checksumOf(name, `${release}/checksums.txt`);
    const { headers, body } = await get(
      mirror ? `${release}?platform=${process.platform}&arch=${arch}` : `${release}/${name}`,
    );
    const total = Number(headers["content-length"]);
    const hash = createHash("sha256");
    async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      let received = 0;
      for await (const chunk of chunks) {
        received += chunk.length;
        hash.update(chunk);
        if (total > 0) notify({ kind: "progress", text: "Downloading", fraction: Math.min(1, received / total) });
        yield chunk;
      }
    }
    const archive = join(scratch, name);
    await pipeline(counted(body), createWriteStream(archive));
    const actual = hash.digest("hex");
    if (actual !== expected) throw new Error(`the SHA-256 checksum of ${name} is ${actual}, and should be ${expected}`);
    await run("tar", ["-xzf", archive, "-C", scratch, "temporal"]);
  });
}
