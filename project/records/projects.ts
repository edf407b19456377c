// The user's list of projects, by which runs are found outside the current folder.
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../protocol/digest.js";
import { messageOf } from "../../protocol/errors.js";
import { stepflowHome } from "../paths.js";
import { isFile, isFolder, jsonFilesIn, readJson, writeJson } from "../system/files.js";
import { RECORD_FOLDERS } from "./run-folder.js";

/** Names a project in a file name or an address. */
export function projectKey(root: string): string {
  return digest(root, 8);
}

/** Adds the project to the list. Each project has its own file, so commands need no lock. */
export async function rememberProject(given: string): Promise<void> {
  const root = realpathSync(given);
  const path = stepflowHome("projects", `${projectKey(root)}.json`);
  if (!isFile(path)) await writeJson(path, { root });
}

export function hasRecords(root: string): boolean {
  return Object.values(RECORD_FOLDERS).some((folder) => isFolder(join(root, folder)));
}

/**
 * The roots of the listed projects that exist now. One on a disk that is not mounted stays in the list. One that
 * cannot be read is left out, and passed to `onProblem`.
 */
export function knownProjects(onProblem?: (text: string) => void): string[] {
  const roots = jsonFilesIn(stepflowHome("projects")).flatMap((path) => {
    try {
      const root = readJson<{ root: string }>(path)?.root;
      return root !== undefined && isFolder(root) ? [realpathSync(root)] : [];
    } catch (error) {
      onProblem?.(`A project is left out: ${messageOf(error)}`);
      return [];
    }
  });
  return [...new Set(roots)].sort();
}
