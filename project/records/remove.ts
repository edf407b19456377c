import { rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { sandboxFolder } from "../paths.js";
import { listFolder, syncFolder } from "../system/files.js";
import { RECORD_FOLDERS, type RunFolder } from "./run-folder.js";

const TRASH_PREFIX = ".stepflow-removed-";

/** Whether a folder of this name holds records that are being deleted. */
export function isTrash(name: string): boolean {
  return name.startsWith(TRASH_PREFIX);
}

/** The `.gitignore` goes last, so that git never sees what an interrupted deletion leaves. */
async function deleteTrash(path: string): Promise<void> {
  for (const name of listFolder(path))
    if (name !== ".gitignore") await rm(join(path, name), { recursive: true, force: true });
  await rm(path, { recursive: true, force: true });
}

/** Deletes the records, whose lock the caller holds. They are renamed first, so they are either whole or gone. */
export async function removeRecords(folder: RunFolder): Promise<void> {
  const trash = join(dirname(folder.path), TRASH_PREFIX + folder.runId);
  // A run's was removed when it ended, but a session never ends.
  if (folder.isSession) await rm(sandboxFolder(folder.runId), { recursive: true, force: true });
  await rename(folder.path, trash);
  await syncFolder(dirname(trash));
  await deleteTrash(trash);
}

/** Finishes the deletions that were interrupted in the project. */
export async function emptyTrash(root: string): Promise<void> {
  for (const parent of Object.values(RECORD_FOLDERS).map((folder) => join(root, folder)))
    for (const name of listFolder(parent).filter(isTrash)) await deleteTrash(join(parent, name));
}
