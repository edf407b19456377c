import { isRecord, type Json, type JsonObject, valueAt } from "../../protocol/json.js";
import { headline } from "../../protocol/text.js";
import type { AgentCall } from "../../protocol/work/calls.js";

/** Beyond this depth only required values are filled in, so that a recursive schema terminates. */
const FULL_DEPTH = 6;
const MAX_DEPTH = 24;

/** Names of fields that make scripts drop an item or stop early, unless they are false, 0 or null. */
const FAILURE_FIELD = /refut|reject|block|abort|halt|skip|fail|error|duplicate|false.?positive|exit.?code/i;

function numberAt(schema: JsonObject, key: string): number | undefined {
  const value = schema[key];
  return typeof value === "number" ? value : undefined;
}

function listAt(schema: JsonObject, key: string): Json[] | undefined {
  const value = schema[key];
  return Array.isArray(value) ? value : undefined;
}

function placeholderNumber(schema: JsonObject, wanted: number, isInteger: boolean): number {
  const margin = isInteger ? 1 : 0.001;
  const least = numberAt(schema, "minimum") ?? (numberAt(schema, "exclusiveMinimum") ?? -Infinity) + margin;
  const most = numberAt(schema, "maximum") ?? (numberAt(schema, "exclusiveMaximum") ?? Infinity) - margin;
  const step = numberAt(schema, "multipleOf") ?? (isInteger ? 1 : undefined);
  const value = Math.min(Math.max(wanted, least), most);
  return step ? Math.ceil(value / step) * step : value;
}

interface ValueLocation {
  /** The nearest property's name. */
  name: string;
  /** The value's index, from 1, in each enclosing array. This keeps an array's items distinct. */
  positions: number[];
  depth: number;
}

/**
 * A value that fits the schema. It signals success and its arrays are not empty, so that a rehearsal reaches most of
 * the script.
 */
function placeholder(root: JsonObject, given: Json | undefined, location: ValueLocation): Json {
  const { name, positions, depth } = location;
  if (!isRecord(given) || depth > MAX_DEPTH) return null;
  const inner = (schema: Json | undefined, change?: Partial<ValueLocation>): Json =>
    placeholder(root, schema, { ...location, ...change, depth: depth + 1 });
  const { $ref, allOf: _allOf, ...own } = given;
  if (typeof $ref === "string") return inner(valueAt(root, $ref));
  const parts = listAt(given, "allOf");
  if (parts) return Object.assign({}, ...[own, ...parts].map((part) => inner(part)).filter(isRecord)) as Json;
  const fixed = "const" in own ? own["const"] : listAt(own, "enum")?.[0];
  if (fixed !== undefined) return fixed;
  const choices = listAt(own, "anyOf") ?? listAt(own, "oneOf");
  if (choices && !own["properties"]) return inner(choices[0]);

  const declared = [own["type"] ?? []].flat();
  const isFailureField = FAILURE_FIELD.test(name);
  if (isFailureField && declared.includes("null")) return null;
  switch (
    declared.find((type) => type !== "null") ??
    declared[0] ??
    (own["properties"] ? "object" : own["items"] ? "array" : "string")
  ) {
    case "object": {
      const required = listAt(own, "required") ?? [];
      const unshaped = Object.fromEntries(required.map((key) => [key, {}])) as JsonObject;
      const properties = Object.entries({ ...unshaped, ...(isRecord(own["properties"]) ? own["properties"] : {}) });
      const wanted = properties.filter(([key]) => depth < FULL_DEPTH || required.includes(key));
      return Object.fromEntries(wanted.map(([key, schema]) => [key, inner(schema, { name: key })]));
    }
    case "array": {
      const tuple = listAt(own, "prefixItems") ?? listAt(own, "items");
      const length = Math.min(
        Math.max(depth < FULL_DEPTH ? 2 : 0, numberAt(own, "minItems") ?? 0),
        numberAt(own, "maxItems") ?? 100,
      );
      return (tuple ?? Array.from({ length }, () => own["items"] ?? {})).map((schema, index) =>
        inner(schema, { positions: [...positions, index + 1] }),
      );
    }
    case "integer":
      return placeholderNumber(own, isFailureField ? 0 : (positions.at(-1) ?? 1), true);
    case "number":
      return placeholderNumber(own, isFailureField ? 0 : 1, false);
    case "boolean":
      return !isFailureField;
    case "null":
      return null;
    default:
      return `[${`${name} ${positions.join(".")}`.trim()}]`
        .padEnd(numberAt(own, "minLength") ?? 0, ".")
        .slice(0, numberAt(own, "maxLength"));
  }
}

export function placeholderAnswer({ prompt, schema }: AgentCall): Json {
  return schema
    ? placeholder(schema, schema, { name: "answer", positions: [], depth: 0 })
    : `[rehearsed answer to: ${headline(prompt, 60)}]`;
}
