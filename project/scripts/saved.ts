import { statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, extname, join, resolve, sep } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import { type CompiledScript, type Dialect, MAX_SCRIPT_BYTES } from "../../protocol/setup/script.js";
import { displayPath, isInside, packagePath, projectFolders, stepflowHome } from "../paths.js";
import { loadPlugins, type SearchScope } from "../plugins/load.js";
import { isFile, listFolder, readUserText } from "../system/files.js";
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

export function loadScriptFile(cwd: string, path: string): LoadedScript {
  const file = displayPath(cwd, path);
  if (!isFile(path)) throw new UsageError(`There is no script file at ${file}.`);
  if (statSync(path).size > MAX_SCRIPT_BYTES) {
    throw new UsageError(`${file} is larger than 1 MiB, the limit for a script. Pass its data in with --args-file.`);
  }
  const source = readUserText(path);
  const { code, meta } = compileScript(source, file);
  // Plugins are written for Claude Code, and their clones are kept under ~/.stepcode.
  const isStepCode = path.split(sep).includes(".stepcode") && !isInside(stepflowHome("plugins"), path);
  const dialect: Dialect = isStepCode ? "stepcode" : "claude";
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

/** The script files of one folder or plugin. */
interface SavedFiles {
  files: string[];
  /** `plugin:` for a plugin's scripts. */
  prefix: string;
}

function scriptsAt(path: string): string[] {
  return isFile(path) ? [path] : listFolder(path).flatMap((name) => (SCRIPT_FILE.test(name) ? join(path, name) : []));
}

/** The script files in each place that holds saved scripts, highest precedence first. */
export function savedFiles(scope: SearchScope): SavedFiles[] {
  const under = (bases: string[]): string[] =>
    Object.values(SAVED_FOLDERS).flatMap((saved) => bases.map((base) => join(base, saved)));
  const folders = [...under(projectFolders(scope.cwd)), ...under([homedir()]), bundledFolder()];
  return [
    ...folders.map((folder) => ({ files: scriptsAt(folder), prefix: "" })),
    ...loadPlugins(scope).map(({ name, workflows }) => ({ files: workflows.flatMap(scriptsAt), prefix: `${name}:` })),
  ];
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

/**
 * The saved scripts by file name, or for a plugin's by `plugin:` and its `meta.name`. Those hidden by a script of the same
 * name with higher precedence are left out.
 */
export function listSavedScripts(scope: SearchScope): { scripts: Map<string, CompiledScript>; problems: string[] } {
  const scripts = new Map<string, CompiledScript>();
  const problems: string[] = [];
  for (const { files, prefix } of savedFiles(scope)) {
    for (const { script } of loadEach(scope.cwd, files, problems)) {
      const name = prefix ? prefix + script.name : stem(script.path);
      if (!scripts.has(name)) scripts.set(name, script);
    }
  }
  return { scripts, problems };
}

/** The saved script with this file name or `meta.name`. A plugin's needs its prefix only if the name is taken. */
export function loadSavedScript(scope: SearchScope, given: string): LoadedScript {
  const names = new Set<string>();
  const problems: string[] = [];
  for (const { files, prefix } of savedFiles(scope)) {
    const name = given.startsWith(prefix) ? given.slice(prefix.length) : given;
    const named = files.find((path) => stem(path) === name || basename(path) === name);
    if (named) return loadScriptFile(scope.cwd, named);
    for (const loaded of loadEach(scope.cwd, files, problems)) {
      if (loaded.script.name === name) return loaded;
      names.add(prefix + stem(loaded.script.path));
    }
  }
  const skipped = problems.map((problem) => `\nNot searched: ${problem}`).join("");
  throw new UsageError(
    `There is no script file or saved script "${given}". Saved: ${[...names].join(", ")}.${skipped}`,
  );
}

/** Where `workflow({ scriptPath })` looks: from the working directory, and then beside the script at `caller`. */
export function locateScript(cwd: string, path: string, caller: string): string {
  const beside = resolve(dirname(caller), path);
  return !isFile(resolve(cwd, path)) && isFile(beside) ? beside : resolve(cwd, path);
}

export function loadScript(scope: SearchScope, fileOrName: string): LoadedScript {
  const { cwd } = scope;
  const path = resolve(cwd, fileOrName);
  const isPath = fileOrName.includes(sep) || (SCRIPT_FILE.test(path) && isFile(path));
  return isPath ? loadScriptFile(cwd, path) : loadSavedScript(scope, fileOrName);
}
