import type { ValidateFunction } from "ajv";
import { describeError, validatorOf, withStringsParsed } from "../../project/json-schema.js";
import { messageOf } from "../../protocol/errors.js";
import { isRecord, type Json, type JsonObject, tryParseJson } from "../../protocol/json.js";
import { type AgentCall, type Failed, failedWith } from "../../protocol/work/calls.js";
import type { Task } from "../../protocol/work/tasks.js";
import { isPlainObjectSchema, mapSchema, type ToolDeclaration } from "../models/tool-schemas.js";

export const ANSWER_TOOL = "structured_output";

const MAX_ERRORS_SHOWN = 12;

export type ValidationResult = { value: Json; problem?: undefined } | { problem: string };

/** Rewrites the schema's `$ref`s for when it is nested under the property `value`. Its definitions stay at the root. */
function moveReferences(schema: JsonObject): JsonObject {
  return mapSchema(schema, (inner) => {
    const { $ref } = inner;
    const isOwn = typeof $ref === "string" && /^#($|\/(?!\$defs\/|definitions\/))/.test($ref);
    return isOwn ? { ...inner, $ref: `#/properties/value${$ref.slice(1)}` } : inner;
  });
}

/**
 * The JSON values in a final reply, in order of preference: the entire text, each code block from last to first, and
 * the outermost brackets.
 */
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
 * The JSON Schema that an agent's answer must fit. It is offered as an ordinary tool, because providers' strict modes
 * reject optional properties, and so that the agent can use other tools first.
 */
export class AnswerSchema {
  private readonly schema: JsonObject;
  private readonly validate: ValidateFunction;
  /** A tool's input must be a plain object, so any other answer is wrapped as `{ value }`. */
  private readonly isWrapped: boolean;

  private constructor(schema: JsonObject, validate: ValidateFunction) {
    this.schema = schema;
    this.validate = validate;
    this.isWrapped = !isPlainObjectSchema(schema);
  }

  /**
   * The model is shown `schema`, and its answer must fit `accepted`. Rejects if `accepted` is not a valid JSON Schema.
   */
  static async of(schema: JsonObject, accepted = schema): Promise<AnswerSchema> {
    return new AnswerSchema(schema, await validatorOf(accepted));
  }

  get tool(): ToolDeclaration {
    const {
      $schema: _dialect,
      $defs,
      definitions,
      ...own
    } = this.isWrapped ? moveReferences(this.schema) : this.schema;
    const root = this.isWrapped ? { type: "object", properties: { value: own }, required: ["value"] } : own;
    return {
      name: ANSWER_TOOL,
      description: "Gives your final answer and ends your task. Call it once, when the work is done.",
      parameters: { ...root, ...($defs ? { $defs } : {}), ...(definitions ? { definitions } : {}) },
      isForeign: true,
    };
  }

  checkToolInput(input: string): ValidationResult {
    const given = tryParseJson(input.trim() || "{}");
    if (given === undefined) return { problem: "it is not valid JSON" };
    return this.check(this.isWrapped && isRecord(given) && "value" in given ? (given["value"] ?? null) : given);
  }

  checkText(text: string): ValidationResult {
    const results = jsonIn(text).map((value) => this.check(value));
    return results.find(({ problem }) => problem === undefined) ?? results[0] ?? { problem: "it holds no valid JSON" };
  }

  /** Why the value, exactly as it is, does not fit. */
  problemWith(value: Json): string | undefined {
    if (this.validate(value)) return undefined;
    const errors = this.validate.errors ?? [];
    const more = errors.length > MAX_ERRORS_SHOWN ? `; and ${errors.length - MAX_ERRORS_SHOWN} more` : "";
    return errors.slice(0, MAX_ERRORS_SHOWN).map(describeError).join("; ") + more;
  }

  private check(given: Json): ValidationResult {
    const value = withStringsParsed(given, this.validate);
    const problem = this.problemWith(value);
    return problem === undefined ? { value } : { problem };
  }
}

/** The task's schema if it has one, or the task's failure if that is not valid. */
export async function schemaOf({ call, options }: Task<AgentCall>): Promise<AnswerSchema | Failed | undefined> {
  if (!call.schema) return undefined;
  return AnswerSchema.of(call.schema, options.acceptedSchema).catch((error: unknown) =>
    failedWith("invalid", `The schema is not a valid JSON Schema: ${messageOf(error)}`),
  );
}
