import { createReadStream, statSync } from "node:fs";
import { buffer, text } from "node:stream/consumers";
import type { JobFolder } from "./jobs.js";
import { unlessMissing } from "./system/files.js";

type Log = Pick<JobFolder, "outputPath">;

function sizeOf(job: Log): number {
  return unlessMissing(() => statSync(job.outputPath).size) ?? 0;
}

/** The end of a job's output, read in constant memory. `isTruncated` says that there was more before it. */
export async function outputTail(job: Log, maxChars: number): Promise<{ tail: string; isTruncated: boolean }> {
  const size = sizeOf(job);
  if (size === 0) return { tail: "", isTruncated: false };
  // A character takes at most three bytes for each of its UTF-16 units.
  const start = Math.max(0, size - (maxChars + 1) * 3);
  const read = await text(createReadStream(job.outputPath, { start, end: size - 1 }));
  return { tail: read.slice(-maxChars).replace(/^[\udc00-\udfff]/, ""), isTruncated: read.length > maxChars };
}

export async function outputBytes(job: Log, start: number, maxBytes: number): Promise<Buffer> {
  if (sizeOf(job) <= start) return Buffer.alloc(0);
  return buffer(createReadStream(job.outputPath, { start, end: start + maxBytes - 1 }));
}

/**
 * A page of a job's output, which never ends inside a UTF-8 character. `isTruncated` says that there is more after it.
 */
export async function outputFrom(
  job: Log,
  start: number,
  maxBytes: number,
): Promise<{ text: string; next: number; isTruncated: boolean }> {
  const bytes = await outputBytes(job, start, maxBytes + 1);
  let end = Math.min(bytes.length, maxBytes);
  while (end > Math.max(0, maxBytes - 3) && ((bytes[end] ?? 0) & 0xc0) === 0x80) end--;
  return { text: bytes.toString("utf8", 0, end), next: start + end, isTruncated: end < bytes.length };
}
