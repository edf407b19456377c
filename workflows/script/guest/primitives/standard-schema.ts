// Schemas of zod, and of other libraries that follow Standard Schema (standardschema.dev).
import { messageOf } from "../../../../protocol/errors.js";
import type { JsonObject } from "../../../../protocol/json.js";

const MAX_ISSUES_SHOWN = 12;

interface Issue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[];
}

type Validation = { value: unknown; issues?: undefined } | { issues: readonly Issue[] };

export interface StandardSchema {
  "~standard": {
    validate(value: unknown): Validation | Promise<Validation>;
    jsonSchema?: { input(options: { target: string }): JsonObject };
  };
}

export function isStandardSchema(value: unknown): value is StandardSchema {
  return value instanceof Object && "~standard" in value;
}

/** The JSON Schema of what the model must give, which is the value before defaults and transforms. */
export function toJsonSchema({ "~standard": { jsonSchema } }: StandardSchema): JsonObject {
  if (!jsonSchema) {
    throw new TypeError(
      'The schema of agent() cannot give itself as JSON Schema. Make it with `import { z } from "zod"`, and not with zod/v3 or zod/mini.',
    );
  }
  try {
    return jsonSchema.input({ target: "draft-2020-12" });
  } catch (error) {
    throw new TypeError(
      `The schema of agent() must describe JSON, since that is what a model gives. ${messageOf(error)}.`,
    );
  }
}

function describeIssue({ message, path = [] }: Issue): string {
  const keys = path.map((part) => `/${String(typeof part === "object" ? part.key : part)}`);
  return `${keys.join("") || "the answer"}: ${message}`;
}

/** Applies what JSON Schema cannot say: refinements, defaults and transforms. */
export async function parseWith(
  schema: StandardSchema,
  given: unknown,
): Promise<{ value: unknown } | { problem: string }> {
  const result = await schema["~standard"].validate(given);
  if (!result.issues) return { value: result.value };
  return { problem: result.issues.slice(0, MAX_ISSUES_SHOWN).map(describeIssue).join("; ") };
}
