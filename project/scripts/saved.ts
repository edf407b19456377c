import { statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, extname, join, resolve, sep } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import { type CompiledScript, type Dialect, MAX_SCRIPT_BYTES } from "../../protocol/setup/script.js";
import { displayPath, packagePath, projectFolders } from "../paths.js";
import { listFolder, readUserText, unlessMissing } from "../system/files.js";
import { compileScript } from "./compile.js";

export const SCRIPT_FILE = /(?<!\.d)\.[cm]?[jt]s$/;
/** A script's folder decides its dialect. Earlier folders take precedence. */
export const SAVED_FOLDERS: Record<Dialect, string> = {
  stepcode: join(".stepcode", "workflows", "saved"),
  claude: join(".claude", "workflows"),
};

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

/**
 * Loads a script that a model has written. Its only file is the copy in the run's records, so its `path` does not
 * exist.
 */
export function loadScriptText(cwd: string, source: string): LoadedScript {
  if (Buffer.byteLength(source) > MAX_SCRIPT_BYTES) {
    throw new UsageError(
      "The script is larger than 1 MiB, the limit for one. Have its agents read the data from files.",
    );
  }
  const file = "workflow.js";
  const { code, meta } = compileScript(source, file);
  return {
    source,
    script: { name: meta.name || "workflow", path: join(cwd, "<inline>.js"), file, dialect: "claude", meta, code },
  };
}

export function bundledFolder(): string {
  return packagePath("examples", "bundled");
}

/** The script files in each folder that holds saved scripts, highest precedence first. */
export function savedFiles(cwd: string): string[][] {
  const under = (bases: string[]): string[] =>
    Object.values(SAVED_FOLDERS).flatMap((saved) => bases.map((base) => join(base, saved)));
  return [...under(projectFolders(cwd)), ...under([homedir()]), bundledFolder()].map((folder) =>
    listFolder(folder)
      .filter((name) => SCRIPT_FILE.test(name))
      .map((name) => join(folder, name)),
  );
}

/** Loads the files lazily. A file that does not compile is reported in `problems`. */
function* loadEach(cwd: string, files: string[], problems: string[]): Generator<LoadedScript> {
  for (const path of files) {
    try {
      yield loadScriptFile(cwd, path);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problems.push(error.message);
    }
  }
}

/** The saved scripts by file name, without those hidden by a script of the same name with higher precedence. */
export function listSavedScripts(cwd: string): { scripts: Map<string, CompiledScript>; problems: string[] } {
  const scripts = new Map<string, CompiledScript>();
  const problems: string[] = [];
  for (const { script } of loadEach(cwd, savedFiles(cwd).flat(), problems)) {
    if (!scripts.has(stem(script.path))) scripts.set(stem(script.path), script);
  }
  return { scripts, problems };
}

/** The saved script with this file name or `meta.name`. */
export function loadSavedScript(cwd: string, name: string): LoadedScript {
  const names = new Set<string>();
  const problems: string[] = [];
  for (const files of savedFiles(cwd)) {
    const named = files.find((path) => stem(path) === name || basename(path) === name);
    if (named) return loadScriptFile(cwd, named);
    for (const loaded of loadEach(cwd, files, problems)) {
      if (loaded.script.name === name) return loaded;
      names.add(stem(loaded.script.path));
    }
  }
  const skipped = problems.map((problem) => `\nNot searched: ${problem}`).join("");
  throw new UsageError(`There is no script file or saved script "${name}". Saved: ${[...names].join(", ")}.${skipped}`);
}

/** Where `workflow({ scriptPath })` looks: from the working directory, and then beside the script at `caller`. */
export function locateScript(cwd: string, path: string, caller: string): string {
  const beside = resolve(dirname(caller), path);
  return !isFile(resolve(cwd, path)) && isFile(beside) ? beside : resolve(cwd, path);
}

export function loadScript(cwd: string, fileOrName: string): LoadedScript {
  const path = resolve(cwd, fileOrName);
  const isPath = fileOrName.includes(sep) || (SCRIPT_FILE.test(path) && isFile(path));
  return isPath ? loadScriptFile(cwd, path) : loadSavedScript(cwd, fileOrName);
}
