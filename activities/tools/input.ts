// A tool's parameters: how they are declared to a model, and how its arguments are read.
import type { ValidateFunction } from "ajv";
import * as z from "zod";
import { validatorOf, withStringsParsed } from "../../project/json-schema.js";
import type { Relocate } from "../../project/records/places.js";
import { isRecord, type JsonObject, tryParseJson } from "../../protocol/json.js";
import { headline } from "../../protocol/text.js";
import type { ToolCall } from "../../protocol/work/transcript.js";
import { type ToolDeclaration, withSchemaInDescription } from "../models/tool-schemas.js";
import type { Tool } from "./tool.js";

/** The parameters that may hold a path from before the project moved. */
const PATH_PARAMETERS = ["path", "cwd", "command"];

const schemas = new WeakMap<Tool, JsonObject>();

function schemaOf(tool: Tool): JsonObject {
  const known = schemas.get(tool);
  if (known) return known;
  const { $schema: _dialect, ...schema } = tool.foreignSchema ?? z.toJSONSchema(tool.parameters, { io: "input" });
  schemas.set(tool, schema as JsonObject);
  return schema as JsonObject;
}

/** Resolves to `undefined` if the tool's schema is not valid. */
function validatorFor(tool: Tool): Promise<ValidateFunction | undefined> {
  return validatorOf(schemaOf(tool)).catch(() => undefined);
}

export async function declare([name, tool]: [string, Tool]): Promise<ToolDeclaration> {
  const declaration = { name, description: tool.description, parameters: schemaOf(tool) };
  if (!tool.foreignSchema) return declaration;
  return (await validatorFor(tool)) ? { ...declaration, isForeign: true } : withSchemaInDescription(declaration);
}

/** Maps aliases to the tool's own parameter names, and drops nulls, which some models send for omitted parameters. */
function resolveAliases({ aliases = {} }: Tool, given: JsonObject): JsonObject {
  const entries = Object.entries(given).filter(([, value]) => value !== null);
  const renamed = entries.map(([name, value]) => [Object.hasOwn(aliases, name) ? aliases[name] : name, value]);
  return Object.fromEntries([...renamed, ...entries]) as JsonObject;
}

export async function parseInput<Input>(
  tool: Tool<Input>,
  { name, input }: ToolCall,
  relocate?: Relocate,
): Promise<Input> {
  const written = tryParseJson(input.trim() || "{}");
  const given = typeof written === "string" ? tryParseJson(written) : written;
  if (!isRecord(given)) throw new Error(`The arguments of ${name} must be a JSON object, not: ${headline(input, 200)}`);
  const named = tool.foreignSchema ? given : resolveAliases(tool, given);
  for (const key of PATH_PARAMETERS) if (relocate && typeof named[key] === "string") named[key] = relocate(named[key]);
  const first = tool.parameters.safeParse(named);
  if (first.success && !tool.foreignSchema) return first.data;
  const validate = await validatorFor(tool);
  const parsed = validate ? tool.parameters.safeParse(withStringsParsed(named, validate)) : first;
  if (!parsed.success) throw new Error(`Wrong arguments for ${name}:\n${z.prettifyError(parsed.error)}`);
  return parsed.data;
}
