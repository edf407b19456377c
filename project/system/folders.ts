import { existsSync, mkdirSync, statSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { systemCodeOf, UsageError } from "../../protocol/errors.js";

export const PRIVATE_FOLDER = 0o700;

/** The part of a path that is the folder of one run's or session's records. */
const RECORDS = /^.*\/\.stepcode\/workflows\/(runs|sessions)\/[^/]+/s;

/** The records of a run or a session, which are at `path`, were deleted or moved after they had been opened. */
export class RecordsGoneError extends UsageError {
  constructor(path: string) {
    const [id, project] = [basename(path), resolve(path, "../../../..")];
    super(
      existsSync(project)
        ? `The records of ${id} were deleted from ${path}, so it cannot go on. Start it again. If \`git clean\` deleted them, add \`-e .stepcode\` to that command.`
        : `The records of ${id} were moved or deleted with the project ${project}. If it was moved, give this command in its new place: stepflow resume ${id}`,
    );
  }
}

/** Throws if `path` is in the records of a run or a session whose folder is gone. */
export function checkRecordsExist(path: string): void {
  const records = RECORDS.exec(path)?.[0];
  if (records !== undefined && !existsSync(records)) throw new RecordsGoneError(records);
}

/** Creates the folder and its parents, but never a run's own folder: a late write must not recreate deleted records. */
export function makePrivateFolder(path: string): void {
  if (existsSync(path)) return;
  checkRecordsExist(path);
  // One level at a time, since `recursive` would recreate records that are deleted just after that check.
  makePrivateFolder(dirname(path));
  try {
    mkdirSync(path, PRIVATE_FOLDER);
  } catch (error) {
    checkRecordsExist(path);
    if (systemCodeOf(error) !== "EEXIST") throw error;
  }
}

/**
 * Distinguishes a folder from its copies: a rename keeps the id, and a copy gets a new id. Ids are comparable only on
 * one machine, and only while some process has the folder, or a file in it, open.
 */
export function folderId(path: string): string | undefined {
  const found = statSync(path, { bigint: true, throwIfNoEntry: false });
  return found && `${found.dev.toString(36)}-${found.ino.toString(36)}`;
}

export async function withTemporaryFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "stepflow-"));
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

/** Like {@link folderId}, but it can be compared long afterwards, when a later folder may have the same inode. */
export function lastingFolderId(path: string): string {
  const { ino, birthtimeMs } = statSync(path);
  return `${ino}@${birthtimeMs}`;
}
