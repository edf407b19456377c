import { statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, extname, join, resolve, sep } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import { type CompiledScript, type Dialect, MAX_SCRIPT_BYTES } from "../../protocol/setup/script.js";
import { displayPath, packagePath, projectFolders } from "../paths.js";
import { listFolder, readUserText, unlessMissing } from "../system/files.js";
import { compileScript } from "./compile.js";

const SCRIPT_FILE = /(?<!\.d)\.[cm]?[jt]s$/;
const SAVED_FOLDERS = [join(".stepcode", "workflows", "saved"), join(".claude", "workflows")];

export interface LoadedScript {
  script: CompiledScript;
  source: string;
}

function stem(path: string): string {
  return basename(path, extname(path));
}

function isFile(path: string): boolean {
  return unlessMissing(() => statSync(path))?.isFile() ?? false;
}

export function loadScriptFile(cwd: string, path: string): LoadedScript {
  const file = displayPath(cwd, path);
  if (!isFile(path)) throw new UsageError(`There is no script file at ${file}.`);
  if (statSync(path).size > MAX_SCRIPT_BYTES) {
    throw new UsageError(`${file} is larger than 1 MiB, the limit for a script. Pass its data in with --args-file.`);
  }
  const source = readUserText(path);
  const { code, meta } = compileScript(source, file);
  const dialect: Dialect = path.split(sep).includes(".stepcode") ? "stepcode" : "claude";
  return { source, script: { name: meta.name || stem(path), path, file, dialect, meta, code } };
}

/** The script files of each folder that holds saved scripts, the folder that wins first. */
function savedFiles(cwd: string): string[][] {
  const under = (bases: string[]): string[] => SAVED_FOLDERS.flatMap((saved) => bases.map((base) => join(base, saved)));
  return [...under(projectFolders(cwd)), ...under([homedir()]), packagePath("examples", "bundled")].map((folder) =>
    listFolder(folder)
      .filter((name) => SCRIPT_FILE.test(name))
      .map((name) => join(folder, name)),
  );
}

/** The saved script with this file name or `meta.name`. */
export function loadSavedScript(cwd: string, name: string): LoadedScript {
  const names = new Set<string>();
  const problems: string[] = [];
  for (const files of savedFiles(cwd)) {
    const named = files.find((path) => stem(path) === name || basename(path) === name);
    if (named) return loadScriptFile(cwd, named);
    for (const path of files) {
      try {
        const loaded = loadScriptFile(cwd, path);
        if (loaded.script.name === name) return loaded;
        names.add(loaded.script.name);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        problems.push(`\nNot searched: ${error.message}`);
      }
    }
  }
  const saved = [...names].join(", ");
  throw new UsageError(`There is no script file or saved script "${name}". Saved: ${saved}.${problems.join("")}`);
}

export function loadScript(cwd: string, fileOrName: string): LoadedScript {
  const path = resolve(cwd, fileOrName);
  const isPath = fileOrName.includes(sep) || (SCRIPT_FILE.test(path) && isFile(path));
  return isPath ? loadScriptFile(cwd, path) : loadSavedScript(cwd, fileOrName);
}
