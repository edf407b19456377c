import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { Dialect } from "../../protocol/setup/script.js";
import { packagePath, projectFolders } from "../paths.js";
import { loadPlugins, type SearchScope } from "../plugins/load.js";
import { isFile, listFolder } from "../system/files.js";
import { withoutHelpers } from "./helpers.js";
import { type LoadedScript, type ParsedScript, parseScriptFile, stem, withImports } from "./load.js";

export const SCRIPT_FILE = /(?<!\.d)\.[cm]?[jt]s$/;
/** A script's folder decides its dialect. Earlier folders take precedence. */
export const SAVED_FOLDERS: Record<Dialect, string> = {
  stepcode: join(".stepcode", "workflows", "saved"),
  claude: join(".claude", "workflows"),
};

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

/** Parses the files lazily, and leaves out helpers and tests. A file that does not compile is reported in `problems`. */
function* parseEach(cwd: string, files: string[], problems: string[]): Generator<ParsedScript> {
  for (const path of withoutHelpers(files)) {
    try {
      yield parseScriptFile(cwd, path);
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
export function listSavedScripts(scope: SearchScope): { scripts: Map<string, ParsedScript>; problems: string[] } {
  const scripts = new Map<string, ParsedScript>();
  const problems: string[] = [];
  for (const { files, prefix } of savedFiles(scope)) {
    for (const script of parseEach(scope.cwd, files, problems)) {
      const name = prefix ? prefix + script.name : stem(script.path);
      if (!scripts.has(name)) scripts.set(name, script);
    }
  }
  return { scripts, problems };
}

/** The saved script with this file name or `meta.name`. A plugin's needs its prefix only if the name is taken. */
export function findSavedScript(scope: SearchScope, given: string): ParsedScript {
  const names = new Set<string>();
  const problems: string[] = [];
  for (const { files, prefix } of savedFiles(scope)) {
    const name = given.startsWith(prefix) ? given.slice(prefix.length) : given;
    const named = files.find((path) => stem(path) === name || basename(path) === name);
    if (named) return parseScriptFile(scope.cwd, named);
    for (const script of parseEach(scope.cwd, files, problems)) {
      if (script.name === name) return script;
      names.add(prefix + stem(script.path));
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

export function findScript(scope: SearchScope, fileOrName: string): ParsedScript {
  const { cwd } = scope;
  const path = resolve(cwd, fileOrName);
  const isPath = fileOrName.includes(sep) || (SCRIPT_FILE.test(path) && isFile(path));
  return isPath ? parseScriptFile(cwd, path) : findSavedScript(scope, fileOrName);
}

/** Finds a script by its file or its saved name, and makes it ready to run. */
export async function loadScript(scope: SearchScope, fileOrName: string): Promise<LoadedScript> {
  return withImports(findScript(scope, fileOrName), scope);
}
