import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { withTemporaryFolder } from "../system/folders.js";
import { Git } from "./git.js";

/** `current` with the lines changed that differ from `from` to `to`. None if it has changed the same lines, or is no text. */
export function mergeFile(versions: Record<"current" | "from" | "to", Buffer>): Promise<Buffer | undefined> {
  return withTemporaryFolder(async (folder) => {
    for (const [name, bytes] of Object.entries(versions)) await writeFile(join(folder, name), bytes);
    return new Git(folder).bytes(["merge-file", "--stdout", "current", "from", "to"]).catch(() => undefined);
  });
}
