// Checks the args that a script is given against its `meta.args`.
import type { ErrorObject, ValidateFunction } from "ajv";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { asJson, isRecord, type Json, type JsonObject, pointerKeys } from "../../protocol/json.js";
import type { Notify } from "../../protocol/notices.js";
import type { CompiledScript } from "../../protocol/setup/script.js";
import { argsSchemaOf, formsOf, type GivenArgs, jsonTypeOf, typesOf } from "../../protocol/setup/script-args.js";
import { headline } from "../../protocol/text.js";
import { InvalidSchemaError, validatorOf } from "../json-schema.js";
import { refuseArgsSchema } from "./meta.js";

const MAX_PROBLEMS_SHOWN = 12;
const MAX_ERRORS_READ = 500;

const ARGS_NOT_CHECKED =
  'meta.args is not a JSON Schema, so the args are not checked. A schema looks like { type: "object", properties: { dir: { type: "string" } } }.';

type Script = Pick<CompiledScript, "name" | "file" | "meta">;

async function compileSchema({ file }: Script, schema: JsonObject): Promise<ValidateFunction> {
  try {
    return await validatorOf(schema, { useDefaults: true, verbose: true, ownProperties: true });
  } catch (error) {
    const fault = error instanceof InvalidSchemaError ? error.fault : undefined;
    const keys = pointerKeys(fault?.instancePath ?? "");
    const cause = fault ? describeProblem(fault, "meta.args") : `${messageOf(error)}.`;
    const reason = `meta.args is not a valid JSON Schema: ${cause}`;
    refuseArgsSchema(schema, keys, reason);
    throw new UsageError(`${file}: ${reason}`);
  }
}

/** Returns a warning if `meta.args` is something other than a schema. Rejects, with the line, if it is an invalid one. */
export async function checkArgsSchema(script: Script): Promise<string | undefined> {
  const schema = argsSchemaOf(script.meta);
  if (schema) await compileSchema(script, schema);
  return schema || script.meta.args === undefined ? undefined : ARGS_NOT_CHECKED;
}

const TYPE_NAMES: Record<string, string> = {
  string: "a string",
  number: "a number",
  integer: "a whole number",
  boolean: "true or false",
  array: "an array",
  object: "an object",
};

function nameOf(root: string, keys: string[]): string {
  const step = (key: string): string =>
    /^\d+$/.test(key) ? `[${key}]` : /^[\w$-]+$/.test(key) ? `.${key}` : `[${shown(key)}]`;
  return root + keys.map(step).join("");
}

function shown(value: unknown): string {
  return headline(JSON.stringify(value), 80);
}

function typeNames(types: unknown[]): string {
  return [...new Set(types.map(String))].map((type) => TYPE_NAMES[type] ?? type).join(" or ");
}

/** What the value has to be, if the error is about its type or a list of choices. */
function expectation({ keyword, schema }: ErrorObject): string | undefined {
  if (keyword === "type") return typeNames([schema].flat());
  if (keyword === "enum") return `one of ${headline([schema].flat().map(shown).join(", "), 400)}`;
  return keyword === "const" ? shown(schema) : undefined;
}

/** One sentence with the field and the cause, and one with the fix if the cause does not imply it. */
function describeProblem(error: ErrorObject, root: string): string {
  const { keyword, message, data, parentSchema, instancePath } = error;
  const params: Record<string, unknown> = error.params;
  const keys = pointerKeys(instancePath);
  const properties: unknown = parentSchema?.["properties"];
  const known = isRecord(properties) ? properties : {};
  const extra = params["additionalProperty"] ?? params["unevaluatedProperty"];
  if (typeof extra === "string") {
    const names = Object.keys(known).join(", ");
    return `${nameOf(root, [...keys, extra])} is unknown. Leave it out${names && `, or use one of ${names}`}.`;
  }
  if (keyword === "required") {
    const name = String(params["missingProperty"]);
    const about = isRecord(known[name]) ? known[name]["description"] : undefined;
    return `${nameOf(root, [...keys, name])} is missing. Add it${typeof about === "string" ? `: ${headline(about, 200)}` : "."}`;
  }
  const expected = expectation(error);
  const rule = expected ? `must be ${expected}` : message?.replace("NOT", "not");
  return `${nameOf(root, keys)} ${rule}${data === undefined ? "" : `, but is ${shown(data)}`}.`;
}

/**
 * Ajv reports how each branch of an `anyOf` or `oneOf` fails. This drops the branches for other kinds of value, and if no
 * branch is left, says which kinds there are.
 */
function withoutOtherBranches(errors: ErrorObject[], union: ErrorObject): ErrorObject[] {
  const { instancePath, schema } = union;
  const inside = errors.filter((one) => one !== union && `${one.instancePath}/`.startsWith(`${instancePath}/`));
  const others = inside.filter((one) => one.instancePath === instancePath && expectation(one));
  const message =
    inside.length > 0 && inside.length === others.length
      ? `must be ${[...new Set(others.map(expectation))].join(" or ")}`
      : [schema].flat().length - others.length > 1 && "must have one of the forms that the other problems describe";
  const summary = message ? [{ ...union, message }] : inside.length > others.length ? [] : [union];
  return errors.flatMap((one) => (one === union ? summary : others.includes(one) ? [] : [one]));
}

function problemsIn(errors: ErrorObject[]): string[] {
  const telling = errors.slice(0, MAX_ERRORS_READ).filter(({ keyword, parentSchema }) => {
    const hasChoices = parentSchema?.["enum"] !== undefined || parentSchema?.["const"] !== undefined;
    return keyword !== "if" && !(keyword === "type" && hasChoices);
  });
  const unions = telling.filter(({ keyword, params }) => /^(any|one)Of$/.test(keyword) && !params["passingSchemas"]);
  const problems = (telling.length > 0 ? unions.reduce(withoutOtherBranches, telling) : errors).map((error) =>
    describeProblem(error, "args"),
  );
  return [...new Set(problems)];
}

function refusal({ name }: Script, errors: ErrorObject[]): UsageError {
  const problems = problemsIn(errors);
  const lines = problems.slice(0, MAX_PROBLEMS_SHOWN);
  if (problems.length > lines.length) lines.push("There are more problems.");
  return new UsageError(`${name} cannot take these args:${lines.length > 1 ? "\n- " : " "}${lines.join("\n- ")}`);
}

/** Typed args are JSON if they parse. But `--args 123` or `--args 1.10` is text to a script that wants text. */
function asMeant({ args, argsText }: GivenArgs, types: string[]): Json | undefined {
  if (argsText === undefined || args === undefined || typeof args === "string" || !types.includes("string"))
    return args;
  if (types.every((type) => type === "string")) return argsText;
  if (typeof args === "object") return args;
  const isTaken = types.includes(jsonTypeOf(args)) || (Number.isInteger(args) && types.includes("integer"));
  return isTaken && String(args) === argsText.trim() ? args : argsText;
}

async function fitted(script: Script, schema: JsonObject, given: GivenArgs): Promise<Json | undefined> {
  const validate = await compileSchema(script, schema);
  const forms = formsOf(schema, schema);
  const types = forms.flatMap(typesOf);
  const meant = asMeant(given, types);
  if (meant === null && types.includes("null") && validate(null)) return null;
  const value = meant ?? forms[0]?.["default"] ?? (types.includes("object") ? {} : undefined);
  if (value === undefined) {
    if (validate(null)) return meant;
    const about = typeof schema["description"] === "string" ? `: ${headline(schema["description"], 200)}` : ".";
    throw new UsageError(
      `${script.name} needs args, and was given none. Give it ${typeNames(types) || "some"}${about}`,
    );
  }
  // The script gets its args as JSON, and the caller's value must not gain the defaults.
  const copy = asJson(value);
  if (validate(copy)) return copy;
  throw refusal(script, validate.errors ?? []);
}

/**
 * Returns the args that the script is to get, with the defaults of its `meta.args` filled in. Rejects with a `UsageError`
 * if they do not fit, or if the schema is invalid.
 */
export async function checkArgs(
  script: Script,
  given: GivenArgs,
  notify: Notify = () => undefined,
): Promise<Json | undefined> {
  const warn = (text: string): void => notify({ kind: "warning", text });
  const schema = argsSchemaOf(script.meta);
  const warning = await checkArgsSchema(script);
  if (warning) warn(`${script.file}: ${warning}`);
  const args = schema ? await fitted(script, schema, given) : given.args;
  const typed = given.argsText?.trim();
  if (typeof args === "number" && typed !== undefined && String(args) !== typed)
    warn(`The args ${typed} are read as the number ${args}. To pass them as text, write '"${typed}"'.`);
  return args;
}
