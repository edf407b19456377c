import type { Json } from "../json.js";

export const DIALECTS = ["claude", "stepcode"] as const;
export type Dialect = (typeof DIALECTS)[number];

export interface ScriptMeta {
  name?: string;
  description?: string;
  whenToUse?: string;
  /** As it is written. `argsSchemaOf` tells whether it is a JSON Schema. */
  args?: Json;
  /** The script's agents use the store of replies. */
  reuse?: boolean;
  phases?: { title: string; detail?: string; model?: string }[];
}

export interface CompiledScript {
  /** `meta.name`, or else the file's name. */
  name: string;
  /** Absolute. */
  path: string;
  /** The path as error messages show it. */
  file: string;
  dialect: Dialect;
  meta: ScriptMeta;
  /** The body of an async function, line for line as in the source. */
  code: string;
  /** Absent if the script imports nothing. */
  modules?: ScriptModules;
}

/** What a script imports, as one bundle. */
export interface ScriptModules {
  /** The body of an async function, which passes the imported names to {@link BIND_IMPORTS}. */
  code: string;
  sourceMap: SourceMap;
  /** The text of each imported file that is no package's, by its path from the script's folder. */
  sources: Record<string, string>;
}

export interface SourceMap {
  /** `name` is the path as error messages show it. */
  files: { name: string; isPackage: boolean }[];
  /** As in a standard source map. */
  mappings: string;
}

/** Names that compiled code shares with the interpreter. Stored scripts use them, so they never change. */
export const BIND_IMPORTS = "$stepflowBind";
export const GIVEN_ARGS = "$stepflowArgs";

/** All the text that the script's author wrote: the script's own, and that of its imported files. */
export function authoredText({ code, modules }: CompiledScript): string {
  return [code, ...Object.values(modules?.sources ?? {})].join("\n");
}

export const MAX_SCRIPT_BYTES = 1024 * 1024;

export const RUNAWAY_SCRIPT =
  "The script computed for too long without waiting for a call. Look for a loop that never ends.";
