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
}

export const MAX_SCRIPT_BYTES = 1024 * 1024;

export const RUNAWAY_SCRIPT =
  "The script computed for too long without waiting for a call. Look for a loop that never ends.";

/** The innermost place in a script that a QuickJS stack names, as `file:line:column`. */
export function siteOf(stack: unknown): string | undefined {
  const [, file, line, column] = /^ +at .*? \((?!<)(.+):(\d+):(\d+)\)$/m.exec(String(stack)) ?? [];
  // A script is evaluated below one line that declares its globals.
  return file === undefined || line === "1" ? undefined : `${file}:${Number(line) - 1}:${column}`;
}
