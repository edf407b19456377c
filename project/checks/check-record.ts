import { join } from "node:path";
import type { Author, FileChange } from "../../protocol/work/changes.js";
import { idOf } from "../changes/contents.js";
import { planChanges, reversed } from "../changes/reapply.js";
import type { JobFolder } from "../jobs.js";
import type { RunFolder } from "../records/run-folder.js";
import { readJson, writeJson } from "../system/files.js";

/** A job's check.json. It is written before any file is touched, so that any worker can finish what it describes. */
export interface CheckRecord {
  workspace: string;
  by: Author;
  /** What was wrong when the job began, a sentence for each file. */
  violations: string[];
  /** The changes that undo those violations. */
  restored: FileChange[];
  /** The changes that take the new tests out while the command runs. */
  setAside: FileChange[];
  isPutBack?: true;
}

/** Makes each change that the files lack, and logs it as the job's. It is safe to repeat. */
export async function applyCheckChanges(
  { changes }: RunFolder,
  { workspace, by }: CheckRecord,
  list: FileChange[],
): Promise<void> {
  for (const change of list) {
    const { path } = change;
    await changes.edit({ workspace, path, by }, async () =>
      (await planChanges(changes.sourceOf(workspace), [change])).writes.get(path),
    );
  }
}

/** The job's record, if it has taken new tests out that are not yet back. */
export function awaitingPutBack(job: JobFolder): CheckRecord | undefined {
  const record = readJson<CheckRecord>(job.checkPath);
  return record && !record.isPutBack && record.setAside.length > 0 ? record : undefined;
}

/** Puts back the new tests that these jobs, which have ended, had taken out. */
export async function putTestsBack(
  writer: { folder: RunFolder; warn(text: string): Promise<void> },
  jobs: JobFolder[],
): Promise<void> {
  const { folder } = writer;
  for (const job of jobs) {
    const record = awaitingPutBack(job);
    if (!record) continue;
    const changes = reversed(record.setAside);
    const { overlaps } = await planChanges(folder.changes.sourceOf(record.workspace), changes);
    for (const { path, after } of changes.filter((change) => overlaps.includes(change.path))) {
      const copy = join(folder.file("contents"), idOf(after ?? ""));
      await writer.warn(
        `${path} was changed while its new tests were out, so they are not put back. They are in ${copy}`,
      );
    }
    await applyCheckChanges(folder, record, changes);
    await writeJson(job.checkPath, { ...record, isPutBack: true });
  }
}
