import type { AgentCall } from "../../../protocol/calls.js";
import { isRecord, type JsonObject } from "../../../protocol/json.js";
import { DEFAULT_ROLE } from "../../../protocol/roles.js";
import type { CompiledScript } from "../../../protocol/script.js";
import { request } from "./calls.js";
import { markRecorded, show } from "./errors.js";
import { Options } from "./options.js";

const OPTIONS = ["label", "phase", "agentType", "schema", "model", "effort", "retries"];

/** Ignoring one of these would give an agent more reach or time than the script meant it to have. */
const REFUSED_OPTIONS = ["timeoutMs", "isolation", "worktree", "toolProfile", "readOnly", "writable"];

export interface ScriptContext {
  script: CompiledScript;
  phase?: string;
}

export function agent(context: ScriptContext, prompt: unknown, given: unknown): Promise<unknown> {
  if (typeof prompt !== "string" || prompt.trim() === "") {
    throw new TypeError(`agent() takes its prompt first, as text, but was given ${show(prompt) || "empty text"}.`);
  }
  const refused = REFUSED_OPTIONS.find((name) => isRecord(given) && given[name]);
  if (refused) throw new Error(`This version of stepflow cannot honour the ${refused} option of agent(). Remove it.`);

  const options = new Options("agent", given, OPTIONS);
  const phase = options.caption("phase") ?? context.phase;
  const call: AgentCall = {
    kind: "agent",
    prompt,
    role: options.text("agentType") ?? DEFAULT_ROLE,
    schema: options.read("schema", "a JSON Schema", (value): value is JsonObject => isRecord(value)),
    model: options.text("model") ?? context.script.meta.phases?.find(({ title }) => title === phase)?.model,
    effort: options.text("effort"),
  };
  const retries = options.wholeNumber("retries", 0, 100);
  return request(call, { label: options.caption("label"), phase, retries }).then((answer) => {
    if (!answer.failure) return answer.value;
    if (answer.failure.cause === "error" && context.script.dialect === "claude") return null;
    markRecorded(answer.error);
    throw answer.error;
  });
}
