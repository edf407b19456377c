// Reads the JSON Schema in a script's `meta.args`. project/scripts/args.ts checks args against it.
import { isRecord, type Json, type JsonObject, valueAt } from "../json.js";
import type { ScriptMeta } from "./script.js";

export interface GivenArgs {
  args?: Json;
  /** The text that `args` were parsed from, if that was given on the command line and is JSON other than a string. */
  argsText?: string;
}

const KEYWORDS = new Set(
  `type enum const default title description examples deprecated format nullable definitions
  allOf anyOf oneOf not if then else minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
  minLength maxLength pattern contentMediaType contentEncoding
  items prefixItems additionalItems unevaluatedItems contains minContains maxContains minItems maxItems uniqueItems
  properties patternProperties additionalProperties unevaluatedProperties propertyNames minProperties maxProperties
  required dependencies dependentRequired dependentSchemas`.split(/\s+/),
);

export function isKeyword(key: string): boolean {
  return KEYWORDS.has(key) || /^(\$|x-)/.test(key);
}

/** References may form a cycle, so they are followed only this far. */
const MAX_DEPTH = 4;
/** Choices within choices multiply. */
const MAX_FORMS = 100;

/**
 * The schema in `meta.args`, which may yet be invalid. Scripts written for other tools have prose there, or a map from
 * names to descriptions, in which a name may happen to be a keyword: `{ type: "bug or feature", items: "the files" }`.
 */
export function argsSchemaOf({ args }: ScriptMeta): JsonObject | undefined {
  if (!isRecord(args)) return undefined;
  const { type, properties, required, $schema, $ref } = args;
  if (typeof $schema === "string" || typeof $ref === "string") return args;
  if (type === "object" && properties !== undefined) return args;
  if (typeof required === "boolean") return undefined;
  if (!Object.keys(args).every(isKeyword)) return undefined;
  if (type !== undefined)
    return [type].flat().every((one) => typeof one === "string" && /^\w+$/.test(one)) ? args : undefined;
  const hasList = ["required", "enum", "allOf", "anyOf", "oneOf"].some((key) => Array.isArray(args[key]));
  return hasList || isRecord(properties) || "const" in args ? args : undefined;
}

export function listAt(schema: JsonObject, key: string): Json[] {
  const value = schema[key];
  return Array.isArray(value) ? value : [];
}

export function propertiesOf({ properties }: JsonObject): JsonObject {
  return isRecord(properties) ? properties : {};
}

function merged(base: JsonObject, more: JsonObject): JsonObject {
  const properties = { ...propertiesOf(base), ...propertiesOf(more) };
  return { ...more, ...base, properties, required: [...listAt(base, "required"), ...listAt(more, "required")] };
}

/** The forms that a value may take: one for each branch of an `anyOf` or `oneOf`, with `$ref` and `allOf` merged in. */
export function formsOf(schema: Json | undefined, root: JsonObject, depth = 0): JsonObject[] {
  if (!isRecord(schema) || depth > MAX_DEPTH) return [{}];
  const { $ref, allOf: _all, anyOf: _any, oneOf: _one, ...own } = schema;
  const target = typeof $ref === "string" ? valueAt(root, $ref) : undefined;
  const choices = [
    [target],
    ...listAt(schema, "allOf").map((part) => [part]),
    listAt(schema, "anyOf"),
    listAt(schema, "oneOf"),
  ];
  return choices
    .map((branches) => branches.filter(isRecord).flatMap((branch) => formsOf(branch, root, depth + 1)))
    .filter((forms) => forms.length > 0)
    .reduce(
      (bases, forms) => bases.flatMap((base) => forms.map((form) => merged(base, form))).slice(0, MAX_FORMS),
      [own],
    );
}

export function jsonTypeOf(value: Json): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

export function choicesOf(form: JsonObject): Json[] {
  return form["const"] === undefined ? listAt(form, "enum") : [form["const"]];
}

/** The JSON types that a form names or implies. None means any. */
export function typesOf(form: JsonObject): string[] {
  if (form["type"] !== undefined) return [form["type"]].flat().filter((type) => typeof type === "string");
  const isObject = Object.keys(propertiesOf(form)).length + listAt(form, "required").length > 0;
  return isObject ? ["object"] : choicesOf(form).map(jsonTypeOf);
}
