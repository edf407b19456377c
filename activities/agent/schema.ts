import type { ErrorObject, ValidateFunction } from "ajv";
import { isRecord, type Json, type JsonObject, tryParseJson } from "../../protocol/json.js";
import type { ToolDeclaration } from "../models/model.js";

export const ANSWER_TOOL = "structured_output";

const MAX_ERRORS_SHOWN = 12;

export type Verdict = { value: Json; problem?: undefined } | { problem: string };

const validators = new Map<string, Promise<ValidateFunction>>();

async function compile({ $schema, ...schema }: JsonObject): Promise<ValidateFunction> {
  const isRecent =
    (typeof $schema === "string" && /20(19|20)/.test($schema)) || JSON.stringify(schema).includes('"prefixItems"');
  const Validator = isRecent ? (await import("ajv/dist/2020.js")).Ajv2020 : (await import("ajv")).Ajv;
  const validator = new Validator({ strict: false, allErrors: true, validateFormats: false, logger: false });
  const [error] = validator.validateSchema(schema) === true ? [] : (validator.errors ?? []);
  if (error) throw new Error(describe(error));
  return validator.compile(schema);
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const detail: unknown = params["allowedValues"] ?? params["additionalProperty"] ?? params["allowedValue"];
  return `${instancePath || "the answer"} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
}

/** The JSON that a final text may hold: all of it, each fenced block from the last, or its outermost brackets. */
function jsonIn(text: string): Json[] {
  const fenced = [...text.matchAll(/^[ \t]*```\w*[ \t]*\r?\n(.*?)^[ \t]*```/gms)].map(([, body = ""]) => body);
  const bracketed = [
    text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1),
    text.slice(text.indexOf("["), text.lastIndexOf("]") + 1),
  ];
  const outermost = bracketed.sort((a, b) => b.length - a.length);
  return [text, ...fenced.toReversed(), ...outermost].map(tryParseJson).filter((value) => value !== undefined);
}

/**
 * The shape that an answer must have. It is offered as an ordinary tool, because providers' strict modes reject
 * optional properties, and so that the agent can use other tools first.
 */
export class AnswerSchema {
  private readonly schema: JsonObject;
  private readonly validate: ValidateFunction;
  /** A tool's input must be a plain object, so any other answer goes into its `value`. */
  private readonly isWrapped: boolean;

  private constructor(schema: JsonObject, validate: ValidateFunction) {
    this.schema = schema;
    this.validate = validate;
    this.isWrapped = schema["type"] !== "object" || ["oneOf", "anyOf", "allOf"].some((key) => key in schema);
  }

  /** Rejects if `schema` is not a JSON Schema. */
  static async of(schema: JsonObject): Promise<AnswerSchema> {
    const key = JSON.stringify(schema);
    const validator = validators.get(key) ?? compile(schema);
    validators.set(key, validator);
    return new AnswerSchema(schema, await validator);
  }

  get tool(): ToolDeclaration {
    const { $schema: _dialect, $defs, definitions, ...own } = this.schema;
    const root = this.isWrapped ? { type: "object", properties: { value: own }, required: ["value"] } : own;
    return {
      name: ANSWER_TOOL,
      description: "Gives your final answer and ends your task. Call it once, when the work is done.",
      parameters: { ...root, ...($defs ? { $defs } : {}), ...(definitions ? { definitions } : {}) },
    };
  }

  checkToolInput(input: string): Verdict {
    const given = tryParseJson(input.trim() || "{}");
    if (given === undefined) return { problem: "it is not valid JSON" };
    return this.check(this.isWrapped && isRecord(given) && "value" in given ? (given["value"] ?? null) : given);
  }

  checkText(text: string): Verdict {
    const verdicts = jsonIn(text).map((value) => this.check(value));
    return (
      verdicts.find(({ problem }) => problem === undefined) ?? verdicts[0] ?? { problem: "it holds no valid JSON" }
    );
  }

  private check(value: Json): Verdict {
    if (this.validate(value)) return { value };
    const errors = this.validate.errors ?? [];
    const more = errors.length > MAX_ERRORS_SHOWN ? `; and ${errors.length - MAX_ERRORS_SHOWN} more` : "";
    return { problem: errors.slice(0, MAX_ERRORS_SHOWN).map(describe).join("; ") + more };
  }
}
