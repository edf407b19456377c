// Takes a script from its file to what a run is given.
import { statSync } from "node:fs";
import { basename, extname, join, sep } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import { type CompiledScript, type Dialect, MAX_SCRIPT_BYTES } from "../../protocol/setup/script.js";
import { displayPath, isInside, stepflowHome } from "../paths.js";
import { isFile, readUserText } from "../system/files.js";
import type { BundleOptions } from "./bundle.js";
import { compileScript } from "./compile.js";
import type { ScriptImport } from "./imports.js";

/** A script whose imports have not been read. That is enough to list it or to describe it. */
export interface ParsedScript extends Omit<CompiledScript, "modules"> {
  source: string;
  imports: ScriptImport[];
}

export interface LoadedScript {
  script: CompiledScript;
  source: string;
}

export function stem(path: string): string {
  return basename(path, extname(path));
}

export function parseScriptFile(cwd: string, path: string): ParsedScript {
  const file = displayPath(cwd, path);
  if (!isFile(path)) throw new UsageError(`There is no script file at ${file}.`);
  if (statSync(path).size > MAX_SCRIPT_BYTES) {
    throw new UsageError(`${file} is larger than 1 MiB, the limit for a script. Pass its data in with --args-file.`);
  }
  const source = readUserText(path);
  const { code, meta, imports } = compileScript(source, file);
  // Plugins are written for Claude Code, and their clones are kept under ~/.stepcode.
  const isStepCode = path.split(sep).includes(".stepcode") && !isInside(stepflowHome("plugins"), path);
  const dialect: Dialect = isStepCode ? "stepcode" : "claude";
  return { name: meta.name || stem(path), path, file, dialect, meta, code, source, imports };
}

/**
 * Parses a script that a model has written. Its only file is the copy in the run's records, so its `path` does not
 * exist.
 */
export function parseScriptText(cwd: string, source: string): ParsedScript {
  if (Buffer.byteLength(source) > MAX_SCRIPT_BYTES) {
    throw new UsageError(
      "The script is larger than 1 MiB, the limit for one. Have its agents read the data from files.",
    );
  }
  const [file, path] = ["workflow.js", join(cwd, "<inline>.js")];
  const { code, meta, imports } = compileScript(source, file);
  return { name: meta.name || "workflow", path, file, dialect: "claude", meta, code, source, imports };
}

/** Bundles the script's imports. The bundler is loaded only for a script that has some. */
export async function withImports(
  { source, imports, ...script }: ParsedScript,
  options: BundleOptions,
): Promise<LoadedScript> {
  if (imports.length === 0) return { script, source };
  const { bundleImports } = await import("./bundle.js");
  return { script: { ...script, modules: await bundleImports(script, imports, options) }, source };
}

export async function loadScriptText(source: string, options: BundleOptions): Promise<LoadedScript> {
  return withImports(parseScriptText(options.cwd, source), options);
}
