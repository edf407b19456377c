import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { toSarif } from "../../protocol/findings/sarif.js";
import type { RunReport } from "../../protocol/runs/run.js";
import { packageInfo } from "../paths.js";
import { replaceFile } from "../system/files.js";

export async function writeSarif(path: string, report: RunReport): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await replaceFile(path, `${JSON.stringify(toSarif(report, packageInfo().version), null, 2)}\n`);
}
