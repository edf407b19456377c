// What a run has told already. The marks are in its records, so that they hold when another machine of a fleet takes it.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { RunFolder } from "../../project/records/run-folder.js";
import { PRIVATE_FILE, syncFolder } from "../../project/system/files.js";
import { makePrivateFolder } from "../../project/system/folders.js";
import { digest } from "../../protocol/digest.js";

const EVERYTHING = "everything";

function markOf(folder: RunFolder, key: string): string {
  return join(folder.file("notified"), digest(key));
}

export function isTold(folder: RunFolder, key: string): boolean {
  return existsSync(markOf(folder, key));
}

export async function markTold(folder: RunFolder, keys: string[]): Promise<void> {
  makePrivateFolder(folder.file("notified"));
  for (const key of keys) writeFileSync(markOf(folder, key), "", { mode: PRIVATE_FILE });
  await syncFolder(folder.file("notified"));
}

export function pauseKey(revision: number): string {
  return `paused/${revision}`;
}

/** Keeps the run's next pause from being told. */
export async function skipPause(folder: RunFolder): Promise<void> {
  await markTold(folder, [pauseKey(folder.manifest().revision)]);
}

/** Keeps a run from sending any notification. Call it before the run has a worker. */
export function silence(folder: RunFolder): Promise<void> {
  return markTold(folder, [EVERYTHING]);
}

export function isSilenced(folder: RunFolder): boolean {
  return isTold(folder, EVERYTHING);
}
