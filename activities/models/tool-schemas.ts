import { isRecord, type Json, type JsonObject } from "../../protocol/json.js";
import type { ModelApi } from "../../protocol/setup/models.js";

export interface ToolDeclaration {
  name: string;
  description: string;
  parameters: JsonObject;
  /** A script or an MCP server wrote its schema, so a provider may refuse it. */
  isForeign?: true;
}

/** Keywords that Anthropic or OpenAI rejects at the root of a tool's schema. */
const NOT_AT_THE_TOP = ["anyOf", "oneOf", "allOf", "enum", "const", "not"];
/** Anthropic's rule for a tool's parameters. */
const PARAMETER_NAME = /^[\w.-]{1,64}$/;

const SCHEMA_MAPS = new Set(["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"]);
const DATA_KEYWORDS = new Set(["const", "default", "enum", "examples"]);

function mapValues(object: JsonObject, change: (value: Json, key: string) => Json): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

function objectAt(schema: JsonObject, key: string): JsonObject {
  const value = schema[key];
  return isRecord(value) ? value : {};
}

/** Applies `change` to the schema and to each schema within it. */
export function mapSchema(schema: JsonObject, change: (schema: JsonObject) => JsonObject): JsonObject {
  const inner = (value: Json): Json =>
    Array.isArray(value) ? value.map(inner) : isRecord(value) ? mapSchema(value, change) : value;
  return change(
    mapValues(schema, (value, key) => {
      if (DATA_KEYWORDS.has(key)) return value;
      return SCHEMA_MAPS.has(key) && isRecord(value) ? mapValues(value, inner) : inner(value);
    }),
  );
}

/** Whether every provider accepts the schema as the root of a tool's parameters. */
export function isPlainObjectSchema(schema: JsonObject): boolean {
  return (
    schema["type"] === "object" &&
    !NOT_AT_THE_TOP.some((keyword) => keyword in schema) &&
    Object.keys(objectAt(schema, "properties")).every((name) => PARAMETER_NAME.test(name))
  );
}

/**
 * Reduces the tool's schema to parameter names and types, which every provider accepts, and puts the full schema in its
 * description.
 */
export function withSchemaInDescription({ name, description, parameters }: ToolDeclaration): ToolDeclaration {
  const branches = ["anyOf", "oneOf", "allOf"].flatMap((keyword) => parameters[keyword] ?? []);
  const properties = [parameters, ...branches]
    .flatMap((schema) => (isRecord(schema) ? Object.entries(objectAt(schema, "properties")) : []))
    .filter(([key]) => PARAMETER_NAME.test(key))
    .map(([key, schema]): [string, JsonObject] => {
      const type = isRecord(schema) ? schema["type"] : undefined;
      if (type === "array") return [key, { type, items: {} }];
      return [key, typeof type === "string" && /^(string|number|integer|boolean|object)$/.test(type) ? { type } : {}];
    });
  return {
    name,
    description: `${description}\n\nIts arguments must fit this JSON Schema:\n${JSON.stringify(parameters)}`,
    parameters: { type: "object", properties: Object.fromEntries(properties) },
  };
}

/** An equivalent schema, in the form that the provider accepts. */
function adaptSchema(schema: JsonObject, api: ModelApi): JsonObject {
  const { items, additionalItems, ...rest } = schema;
  // Draft 7's tuples are invalid in draft 2020-12.
  if (Array.isArray(items)) return { ...rest, prefixItems: items, items: additionalItems ?? {} };
  if (api !== "google")
    return items === undefined && [schema["type"]].flat().includes("array") ? { ...schema, items: {} } : schema;
  const properties = objectAt(schema, "properties");
  const undeclared = [schema["required"]].flat().filter((key) => typeof key === "string" && !(key in properties));
  if (undeclared.length === 0) return schema;
  return {
    ...schema,
    properties: { ...properties, ...(Object.fromEntries(undeclared.map((key) => [key, {}])) as JsonObject) },
  };
}

/** Adapts a tool whose schema comes from a script or an MCP server to what the provider accepts. */
export function portableTool(tool: ToolDeclaration, api: ModelApi): ToolDeclaration {
  if (!tool.isForeign) return tool;
  if (api !== "google" && !isPlainObjectSchema(tool.parameters)) return withSchemaInDescription(tool);
  const parameters = mapSchema(tool.parameters, (schema) => adaptSchema(schema, api));
  return { ...tool, parameters: { ...parameters, properties: objectAt(parameters, "properties") } };
}
