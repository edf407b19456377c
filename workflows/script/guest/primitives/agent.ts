import { isRecord, type JsonObject } from "../../../../protocol/json.js";
import { DEFAULT_ROLE, TOOL_PROFILES } from "../../../../protocol/setup/roles.js";
import type { AgentCall } from "../../../../protocol/work/calls.js";
import { type Answer, request, type ScriptContext } from "../calls.js";
import { isTextList, Options, requireText } from "./options.js";

function toolsOf(options: Options): string[] | undefined {
  const profile = options.read(
    "toolProfile",
    `a list of tools, or one of ${Object.keys(TOOL_PROFILES).join(", ")}`,
    (value): value is string | string[] =>
      isTextList(value) || (typeof value === "string" && Object.hasOwn(TOOL_PROFILES, value)),
  );
  return typeof profile === "string" ? [...(TOOL_PROFILES[profile] ?? [])] : profile;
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
    schema: options.read("schema", "a JSON Schema", (value): value is JsonObject => isRecord(value)),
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
