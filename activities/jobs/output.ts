import { createReadStream, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { JobFolder } from "../../project/jobs.js";
import { unlessMissing } from "../../project/system/files.js";

/** The end of a job's output, read in constant memory. `isCut` says that there was more before it. */
export async function outputTail(job: JobFolder, maxChars: number): Promise<{ tail: string; isCut: boolean }> {
  const size = unlessMissing(() => statSync(job.outputPath).size) ?? 0;
  if (size === 0) return { tail: "", isCut: false };
  // A character takes at most three bytes for each of its UTF-16 units.
  const start = Math.max(0, size - (maxChars + 1) * 3);
  const read = await text(createReadStream(job.outputPath, { start, end: size - 1 }));
  return { tail: read.slice(-maxChars).replace(/^[\udc00-\udfff]/, ""), isCut: read.length > maxChars };
}
