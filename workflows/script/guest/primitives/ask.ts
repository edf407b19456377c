import type { Json } from "../../../../protocol/json.js";
import type { QuestionCall } from "../../../../protocol/work/calls.js";
import { request, type ScriptContext, valueByDialect } from "../calls.js";
import { Options, requireText } from "./options.js";

export function ask(context: ScriptContext, question: unknown, given: unknown): Promise<unknown> {
  const text = requireText("ask", "question", question);
  const options = new Options("ask", given);
  const choices = options.list("choices");
  const fallback = options.read("default", "text, a number, true or false", (value): value is Json =>
    ["string", "number", "boolean"].includes(typeof value),
  );
  const call: QuestionCall = { kind: "question", text, choices: choices?.length ? choices : undefined, fallback };
  const shown = { label: options.displayText("label"), phase: options.displayText("phase") ?? context.phase };
  return request(call, { ...shown, timeoutMs: options.timeout() }).then((answer) => valueByDialect(context, answer));
}
