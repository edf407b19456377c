import { isRecord, isTextList, type JsonObject } from "../../../../protocol/json.js";
import { DEFAULT_ROLE, TOOL_PROFILES } from "../../../../protocol/setup/roles.js";
import { isKeyword, propertiesOf } from "../../../../protocol/setup/script-args.js";
import { type AgentCall, DEFAULT_ATTEMPTS } from "../../../../protocol/work/calls.js";
import { type Answer, request, type ScriptContext, valueByDialect } from "../calls.js";
import { recordFailure, show, warn } from "../errors.js";
import { Options, requireText } from "./options.js";
import { isStandardSchema, parseWith, type StandardSchema, toJsonSchema } from "./standard-schema.js";

function toolsOf(options: Options): string[] | undefined {
  const profile = options.read(
    "toolProfile",
    `a list of tools, or one of ${Object.keys(TOOL_PROFILES).join(", ")}`,
    (value): value is string | string[] =>
      isTextList(value) || (typeof value === "string" && Object.hasOwn(TOOL_PROFILES, value)),
  );
  return typeof profile === "string" ? [...(TOOL_PROFILES[profile] ?? [])] : profile;
}

/** JSON Schema ignores what it does not know, so these two mistakes would let any answer pass. */
function schemaOf(options: Options): JsonObject | undefined {
  const schema = options.read("schema", "a JSON Schema or a zod schema", (value): value is JsonObject =>
    isRecord(value),
  );
  if (!schema) return undefined;
  if ([...Object.values(schema), ...Object.values(propertiesOf(schema))].some(isStandardSchema))
    throw new TypeError("The schema of agent() has zod schemas inside a plain object. Wrap them in z.object({ … }).");
  const keys = Object.keys(schema);
  if (keys.length > 0 && !keys.some(isKeyword))
    warn('the schema accepts any answer. Put its fields into { type: "object", properties: { … }, required: [ … ] }.');
  return schema;
}

export function requestAgent(
  context: ScriptContext,
  prompt: unknown,
  given: unknown,
  acceptedSchema?: JsonObject,
): Promise<Answer> {
  const text = requireText("agent", "prompt", prompt);
  const options = new Options("agent", given);
  const phase = options.displayText("phase") ?? context.phase;
  const call: AgentCall = {
    kind: "agent",
    prompt: text,
    role: options.text("agentType") ?? DEFAULT_ROLE,
    schema: schemaOf(options),
    model: options.text("model") ?? context.script.meta.phases?.find(({ title }) => title === phase)?.model,
    effort: options.text("effort"),
    worktree: options.worktree(),
    isolated: options.read("isolation", '"worktree"', (value) => value === "worktree") && true,
    tools: toolsOf(options),
    disallowedTools: options.list("disallowedTools"),
    readOnly: options.list("readOnly"),
    writable: options.list("writable"),
  };
  if (call.isolated && call.worktree !== undefined) {
    throw new TypeError(
      "agent() takes isolation for a worktree of its own, or worktree for a shared one, but not both.",
    );
  }
  const retries = options.wholeNumber("retries", 0, 100);
  return request(call, {
    label: options.displayText("label"),
    phase,
    retries,
    acceptedSchema,
    reuse: options.flag("reuse") ?? (context.script.meta.reuse || undefined),
    timeoutMs: options.timeout(),
  });
}

function correctionPrompt(prompt: unknown, answer: unknown, problem: string): string {
  return `${String(prompt)}

An earlier attempt at this task has ended, and any changes that it made are in place. Its answer was:
${JSON.stringify(answer)}
That was rejected: ${problem}
Check the facts, and give an answer that is both true and acceptable.`;
}

/**
 * The agent corrects by itself what breaks the JSON Schema. A refinement is the script's own code, which only runs
 * here, so an answer that fails one takes another call.
 */
function agentWithSchema(
  context: ScriptContext,
  prompt: unknown,
  given: Record<string, unknown>,
  schema: StandardSchema,
): Promise<unknown> {
  // A correction has another prompt, and keeps the first call's label.
  const options = { phase: context.phase, ...given, label: given["label"] || prompt, schema: toJsonSchema(schema) };
  const attempts = Number(given["retries"] ?? DEFAULT_ATTEMPTS);
  const error = new Error();
  const settle = async (answer: Answer, attempt: number): Promise<unknown> => {
    if (answer.failure) return valueByDialect(context, answer);
    const result = await parseWith(schema, answer.value);
    if ("value" in result) return result.value;
    if (answer.isPlaceholder) return answer.value;
    if (attempt < attempts)
      return settle(
        await requestAgent(context, correctionPrompt(prompt, answer.value, result.problem), options),
        attempt + 1,
      );
    error.message = `The agent's answer does not fit its schema: ${result.problem}`;
    recordFailure(show(given["label"] ?? "agent"), error);
    throw error;
  };
  return requestAgent(context, prompt, options).then((answer) => settle(answer, 1));
}

export function agent(context: ScriptContext, prompt: unknown, options: unknown): Promise<unknown> {
  if (isRecord(options) && isStandardSchema(options["schema"]))
    return agentWithSchema(context, prompt, options, options["schema"]);
  return requestAgent(context, prompt, options).then((answer) => valueByDialect(context, answer));
}
