import { existsSync } from "node:fs";
import { join } from "node:path";
import { projectFolders } from "./paths.js";
import { readUserText } from "./system/files.js";

/** Each folder's AGENTS.md, or else its CLAUDE.md, from the repository's root down to `cwd`. */
export function readInstructions(cwd: string): string | undefined {
  const texts = projectFolders(cwd)
    .toReversed()
    .flatMap((folder) => ["AGENTS.md", "CLAUDE.md"].map((name) => join(folder, name)).find(existsSync) ?? [])
    .map((path) => readUserText(path).trim());
  return texts.join("\n\n") || undefined;
}
