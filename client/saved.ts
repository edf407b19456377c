import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, extname, join } from "node:path";
import { displayPath, isInside, projectFolders } from "../project/paths.js";
import type { SearchScope } from "../project/plugins/load.js";
import { findRun } from "../project/records/catalog.js";
import { checkArgsSchema } from "../project/scripts/args.js";
import { compileScript } from "../project/scripts/compile.js";
import { importFolder } from "../project/scripts/imported-files.js";
import { bundledFolder, findScript, listSavedScripts, SAVED_FOLDERS } from "../project/scripts/saved.js";
import { readUserText } from "../project/system/files.js";
import { UsageError } from "../protocol/errors.js";
import type { JsonObject } from "../protocol/json.js";
import type { Notify } from "../protocol/notices.js";
import type { CompiledScript, Dialect, ScriptMeta } from "../protocol/setup/script.js";
import { argsSchemaOf } from "../protocol/setup/script-args.js";

interface ScriptDescription extends Pick<CompiledScript, "path" | "dialect"> {
  /** The name to give to `stepflow run`. */
  name: string;
  description: string;
  whenToUse: string;
  phases: NonNullable<ScriptMeta["phases"]>;
  /** The JSON Schema in `meta.args`. */
  args: JsonObject | null;
  /** What `meta.args` says if it is not a schema. */
  argsNote?: string;
}

export interface SavedScript extends ScriptDescription {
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

function descriptionOf(
  name: string,
  { meta, path, dialect }: Pick<CompiledScript, "meta" | "path" | "dialect">,
): ScriptDescription {
  const { description = "", whenToUse = "", phases = [] } = meta;
  const args = argsSchemaOf(meta) ?? null;
  const argsNote = args ? undefined : typeof meta.args === "string" ? meta.args : JSON.stringify(meta.args, null, 2);
  return { name, description, whenToUse, phases, args, argsNote, path, dialect };
}

/** Describes a script, given by its file or its saved name. Rejects if its `meta.args` is an invalid schema. */
export async function describeScript(
  scope: SearchScope,
  fileOrName: string,
  notify: Notify,
): Promise<ScriptDescription> {
  const script = findScript(scope, fileOrName);
  const warning = await checkArgsSchema(script);
  if (warning) notify({ kind: "warning", text: warning });
  return descriptionOf(fileOrName, script);
}

/** The scripts that can be run by name, and the reason why each other file cannot. */
export function listScripts(scope: SearchScope): { scripts: SavedScript[]; problems: string[] } {
  const { scripts, problems } = listSavedScripts(scope);
  return {
    problems,
    scripts: [...scripts].map(([name, script]) => ({
      ...descriptionOf(name, script),
      source: sourceOf(scope.cwd, script.path),
    })),
  };
}

/** The path in the folder of saved scripts at which a new script of this name belongs. */
export function savedPath(root: string, dialect: Dialect, name: string, extension: string): string {
  if (!/^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,63}$/u.test(name))
    throw new UsageError(`"${name}" cannot name a script. Use up to 64 letters, digits, "-" and "_".`);
  return join(root, SAVED_FOLDERS[dialect], name + extension);
}

/** Writes all of the files, or none if one holds other text and `replaces` is false. */
export async function writeScriptFiles(cwd: string, files: Map<string, string>, replaces: boolean): Promise<void> {
  for (const [path, text] of files) {
    if (!replaces && existsSync(path) && readUserText(path) !== text)
      throw new UsageError(
        `${displayPath(cwd, path)} holds another script. Choose another name, or add --force to replace it.`,
      );
  }
  for (const [path, text] of files) {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text);
  }
}

/**
 * Copies a run's script to the saved-scripts folder of its dialect, and returns its path. The files that it imports go
 * into a folder of the same name, so that no two saved scripts share one.
 */
export async function saveScript(cwd: string, run: string, name: string, replaces = false): Promise<string> {
  const folder = findRun(cwd, run);
  const { script } = folder.runSetup();
  const target = savedPath(folder.projectRoot, script.dialect, name, extname(script.path));
  const sources = Object.entries(script.modules?.sources ?? {});
  // Imports from above the script's folder must stay inside the new one.
  const levels = Math.max(0, ...sources.map(([path]) => path.split("/").lastIndexOf("..") + 1));
  const home = join(name, ...(levels > 0 ? importFolder(script).split("/").slice(-levels) : []));
  const source = withImportsFrom(home, readUserText(folder.scriptCopy(script.path)), script.file);
  const imported = sources.map(([path, text]) => [join(dirname(target), home, path), text] as const);
  await writeScriptFiles(cwd, new Map([[target, source], ...imported]), replaces);
  return displayPath(cwd, target);
}

/** Makes the script's relative imports start from `folder`. */
function withImportsFrom(folder: string, source: string, file: string): string {
  const lines = source.split("\n");
  for (const { from, place } of compileScript(source, file).imports) {
    const [quoted = "", quote, path = ""] = /^(["'])(\..*?)\1/.exec(from) ?? [];
    const at = lines.findIndex((line, index) => index >= place.line - 1 && line.includes(quoted));
    if (quote) lines[at] = lines[at]?.replace(quoted, () => `${quote}./${join(folder, path)}${quote}`) ?? "";
  }
  return lines.join("\n");
}
