export const DIALECTS = ["claude", "stepcode"] as const;
export type Dialect = (typeof DIALECTS)[number];

export interface ScriptMeta {
  name?: string;
  description?: string;
  whenToUse?: string;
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
