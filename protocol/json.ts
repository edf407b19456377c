export type Json = null | boolean | number | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isTextList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((entry) => typeof entry === "string");
}

/** A copy of the value as JSON carries it, which shares no object with the original. */
export function asJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

/** Parses `text`, or returns `undefined` if it is not JSON. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

export function pointerKeys(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** What a JSON pointer, such as a schema's `#/$defs/item`, names in `root`. */
export function valueAt(root: Json, pointer: string): Json | undefined {
  return pointerKeys(pointer).reduce<Json | undefined>((at, key) => (isRecord(at) ? at[key] : undefined), root);
}

/** A copy of the JSON value, with `change` applied to each string in it. Keys stay as they are. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  const revive = (_key: string, part: unknown): unknown => (typeof part === "string" ? change(part) : part);
  return JSON.parse(JSON.stringify(value), revive) as T;
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (Array.isArray(value)) return value.every(isWellFormed);
  return !isRecord(value) || Object.keys(value).every((key) => key.isWellFormed() && isWellFormed(value[key]));
}

/** Replaces each lone surrogate in the value with U+FFFD. Providers reject a request that contains one. */
export function wellFormed<T>(value: T): T {
  if (isWellFormed(value)) return value;
  if (typeof value === "string") return value.toWellFormed() as T;
  if (Array.isArray(value)) return value.map(wellFormed) as T;
  const entries = Object.entries(value as Record<string, unknown>);
  return Object.fromEntries(entries.map(([key, inner]) => [key.toWellFormed(), wellFormed(inner)])) as T;
}
