import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { withTemporaryFolder } from "../system/folders.js";
import { Git } from "./git.js";

/**
 * A three-way merge: applies the change between `from` and `to` to `current`. Returns `undefined` on a conflict, or for
 * a binary file.
 */
export function mergeFile(versions: Record<"current" | "from" | "to", Buffer>): Promise<Buffer | undefined> {
  return withTemporaryFolder(async (folder) => {
    for (const [name, bytes] of Object.entries(versions)) await writeFile(join(folder, name), bytes);
    return new Git(folder).bytes(["merge-file", "--stdout", "current", "from", "to"]).catch(() => undefined);
  });
}
