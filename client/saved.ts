import { existsSync, readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, extname, join } from "node:path";
import { displayPath, isInside, projectFolders } from "../project/paths.js";
import type { SearchScope } from "../project/plugins/load.js";
import { findRun } from "../project/records/catalog.js";
import { bundledFolder, listSavedScripts, SAVED_FOLDERS } from "../project/scripts/saved.js";
import { UsageError } from "../protocol/errors.js";
import type { CompiledScript } from "../protocol/setup/script.js";

export interface SavedScript extends Pick<CompiledScript, "path" | "dialect"> {
  /** The name to give to `stepflow run`. */
  name: string;
  description: string;
  whenToUse: string;
  source: "project" | "user" | "bundled" | "plugin";
}

function sourceOf(cwd: string, path: string): SavedScript["source"] {
  const holds = (base: string): boolean =>
    Object.values(SAVED_FOLDERS).some((folder) => join(base, folder) === dirname(path));
  return holds(homedir())
    ? "user"
    : projectFolders(cwd).some(holds)
      ? "project"
      : isInside(bundledFolder(), path)
        ? "bundled"
        : "plugin";
}

/** The scripts that can be run by name, and the reason why each other file cannot. */
export function listScripts(scope: SearchScope): { scripts: SavedScript[]; problems: string[] } {
  const { scripts, problems } = listSavedScripts(scope);
  return {
    problems,
    scripts: [...scripts].map(([name, { meta, path, dialect }]) => ({
      name,
      description: meta.description ?? "",
      whenToUse: meta.whenToUse ?? "",
      source: sourceOf(scope.cwd, path),
      path,
      dialect,
    })),
  };
}

/** Copies a run's script to the saved-scripts folder of its dialect. Returns the new file's path. */
export async function saveScript(cwd: string, run: string, name: string, replaces = false): Promise<string> {
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,63}$/u.test(name))
    throw new UsageError(`"${name}" cannot name a script. Use up to 64 letters, digits, "-" and "_".`);
  const folder = findRun(cwd, run);
  const { path, dialect } = folder.runSetup().script;
  const source = readFileSync(folder.scriptCopy(path));
  const target = join(folder.projectRoot, SAVED_FOLDERS[dialect], name + extname(path));
  const file = displayPath(cwd, target);
  if (!replaces && existsSync(target) && !source.equals(readFileSync(target)))
    throw new UsageError(`${file} holds another script. Choose another name, or add --force to replace it.`);
  await mkdir(dirname(target), { recursive: true });
  await writeFile(target, source);
  return file;
}
