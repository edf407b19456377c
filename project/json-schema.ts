import type { ErrorObject, Options, ValidateFunction } from "ajv";
import { isRecord, type Json, type JsonObject, pointerKeys, tryParseJson } from "../protocol/json.js";

const validators = new Map<string, Promise<ValidateFunction>>();

export function describeError({ instancePath, message, params }: ErrorObject): string {
  const detail: unknown = params["allowedValues"] ?? params["additionalProperty"] ?? params["allowedValue"];
  return `${instancePath || "the answer"} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
}

export class InvalidSchemaError extends Error {
  /** Its `instancePath` points into the schema. */
  readonly fault: ErrorObject;

  constructor(fault: ErrorObject) {
    super(describeError(fault));
    this.fault = fault;
  }
}

// With `$async`, Ajv's function would return a promise, which reads as "valid".
async function compile(
  { $schema, $async: _async, ...schema }: JsonObject,
  options: Options,
): Promise<ValidateFunction> {
  const isRecent =
    (typeof $schema === "string" && /20(19|20)/.test($schema)) || JSON.stringify(schema).includes('"prefixItems"');
  const Validator = isRecent ? (await import("ajv/dist/2020.js")).default.Ajv2020 : (await import("ajv")).default.Ajv;
  const validator = new Validator({
    strict: false,
    allErrors: true,
    validateFormats: false,
    logger: false,
    ...options,
  });
  const [error] = validator.validateSchema(schema) === true ? [] : (validator.errors ?? []);
  if (error) throw new InvalidSchemaError(error);
  return validator.compile(schema);
}

/** Rejects if `schema` is not a JSON Schema. */
export function validatorOf(schema: JsonObject, options: Options = {}): Promise<ValidateFunction> {
  const key = JSON.stringify([schema, options]);
  const validator = validators.get(key) ?? compile(schema, options);
  validators.set(key, validator);
  return validator;
}

/**
 * Parses the string that a type error points to, if it is the JSON of the expected array or object. Returns whether it
 * did.
 */
function parseInPlace(root: JsonObject, { keyword, instancePath, params }: ErrorObject): boolean {
  const keys = pointerKeys(`/value${instancePath}`);
  const last = keys.pop() ?? "";
  const holder = keys.reduce((at, key) => at[key] as JsonObject, root);
  const given = holder[last];
  const parsed = keyword === "type" && typeof given === "string" ? tryParseJson(given) : undefined;
  const type = Array.isArray(parsed) ? "array" : isRecord(parsed) ? "object" : undefined;
  if (parsed === undefined || type === undefined || !String(params["type"]).includes(type)) return false;
  holder[last] = parsed;
  return true;
}

/**
 * Some models send an array or an object as a JSON string. This parses each such string that the schema would otherwise
 * reject.
 */
export function withStringsParsed(value: Json, validate: ValidateFunction): Json {
  if (validate(value)) return value;
  const root: { value: Json } = { value: structuredClone(value) };
  while (!validate(root.value) && validate.errors?.filter((error) => parseInPlace(root, error)).length);
  return root.value;
}
