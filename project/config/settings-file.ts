import { existsSync } from "node:fs";
import * as z from "zod";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { readUserText } from "../system/files.js";

export interface SettingsFile {
  path: string;
  values: Record<string, unknown>;
}

export function wholeNumber(min: number, max: number): z.ZodNumber {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.number({ error }).int({ error }).min(min, { error }).max(max, { error });
}

export function oneOf<const T extends readonly string[]>(choices: T): z.ZodType<T[number]> {
  return z.enum(choices, { error: `must be one of ${choices.join(", ")}` });
}

export const table = { error: "must be a table" };
export const text = z.string({ error: "must be text" }).min(1, { error: "must not be empty" });
export const trueOrFalse = z.boolean({ error: "must be true or false" });
export const webAddress = z.url({ protocol: /^https?$/, error: "must be an http:// or https:// address" });
export const variableName = text.regex(/^[A-Za-z_]\w*$/, { error: "must be the name of a variable, not the key" });

/** A file that is missing or empty sets nothing. */
export function readSettingsFile(path: string, parse: (text: string) => unknown): SettingsFile {
  const source = existsSync(path) ? readUserText(path) : "";
  let values: unknown;
  try {
    values = parse(source) ?? {};
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error).trim()}`);
  }
  if (!isRecord(values)) throw new UsageError(`${path} must hold keys and their values.`);
  return { path, values };
}

function override(base: unknown, top: unknown): unknown {
  if (!isRecord(base) || !isRecord(top)) return top === undefined || (top === null && isRecord(base)) ? base : top;
  const keys = new Set([...Object.keys(base), ...Object.keys(top)]);
  return Object.fromEntries([...keys].map((key) => [key, override(base[key], top[key])]));
}

function valueAt(values: unknown, path: readonly PropertyKey[]): unknown {
  return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | null | undefined)?.[key], values);
}

/** The last file that sets the key or, if none does, the nearest table above the key. */
function sourceOf(files: SettingsFile[], path: readonly PropertyKey[]): string {
  return (
    files.findLast(({ values }) => valueAt(values, path) !== undefined)?.path ?? sourceOf(files, path.slice(0, -1))
  );
}

/**
 * Merges the files key by key, with later files winning, and validates the result. An unknown key in a strict table is
 * a warning. A bad value is an error that names its file and key.
 */
export function resolveSettings<T>(schema: z.ZodType<T>, files: SettingsFile[]): { settings: T; warnings: string[] } {
  const merged = structuredClone(files.reduce<unknown>((base, { values }) => override(base, values), {}));
  const where = (path: PropertyKey[]): string => `${sourceOf(files, path)}: ${path.map(String).join(".")}`;
  const warnings: string[] = [];
  for (const issue of schema.safeParse(merged).error?.issues ?? []) {
    if (issue.code !== "unrecognized_keys") continue;
    for (const key of issue.keys) {
      warnings.push(`${where([...issue.path, key])} is not a setting, and has no effect. Is it misspelt?`);
      Reflect.deleteProperty(valueAt(merged, issue.path) as object, key);
    }
  }
  const { data, error } = schema.safeParse(merged);
  if (error) throw new UsageError(error.issues.map(({ path, message }) => `${where(path)} ${message}.`).join("\n"));
  return { settings: data, warnings };
}
