import { parsePatch, type StructuredPatch } from "diff";
import { type ChangeTarget, readDiff } from "../../client/changes.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { UsageError } from "../../protocol/errors.js";
import { excerpt } from "../../protocol/text.js";
import type { Changes, FileDiff } from "../api.js";

const LINES_IN_FILE = 3000;
const LINES_IN_ALL = 50_000;
const LINE_CHARS = 2000;

function fileDiffOf(
  { oldFileName, newFileName, isCreate, isDelete, hunks }: StructuredPatch,
  maxLines: number,
): FileDiff {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  let room = maxLines;
  return {
    path: (isDelete ? oldFileName : newFileName)?.slice("a/".length) ?? "",
    change: isCreate ? "added" : isDelete ? "deleted" : "modified",
    added: count("+"),
    removed: count("-"),
    hunks: hunks.flatMap(({ oldStart, newStart, lines: own }) => {
      const shown = own.slice(0, room).map((line) => excerpt(line.replace(/\r$/, ""), LINE_CHARS));
      room -= shown.length;
      return shown.length > 0 ? [{ oldStart, newStart, lines: shown }] : [];
    }),
    omitted: Math.max(0, lines.length - maxLines),
  };
}

/** What `stepflow diff` prints, file by file. If there is no patch to be had, the notes say why. */
export async function readChanges(
  folder: RunFolder,
  { turn, task }: Pick<ChangeTarget, "turn"> & { task?: string } = {},
): Promise<Changes> {
  try {
    const { patch, notes } = await readDiff(folder.projectRoot, { run: folder.runId, turn }, task);
    let room = LINES_IN_ALL;
    const files = (patch.length > 0 ? parsePatch(patch.toString()) : []).map((one) => {
      const file = fileDiffOf(one, Math.min(room, LINES_IN_FILE));
      room -= file.hunks.reduce((sum, { lines }) => sum + lines.length, 0);
      return file;
    });
    return { files, notes };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return { files: [], notes: [error.message] };
  }
}
