import { asJson, type JsonObject } from "../protocol/json.js";
import type { Call, CallOptions } from "../protocol/work/calls.js";
import { fullLabelOf, shownLabel } from "../workflows/task-events.js";
import type { TestCall } from "./types.js";

type Details = Pick<TestCall, "kind" | "prompt" | "command"> & { options?: object };

function detailsOf(call: Exclude<Call, { kind: "evidence" }>): Details {
  switch (call.kind) {
    case "agent": {
      const { kind, prompt, role, isolated, tools, ...rest } = call;
      const options = { ...rest, agentType: role, isolation: isolated && "worktree", toolProfile: tools };
      return { kind, prompt, options };
    }
    case "job": {
      const { kind, command, cwd, env, worktree, scratch, policy } = call;
      return { kind, command, options: { cwd, env, worktree, ...scratch, ...policy } };
    }
    case "question":
      return { kind: "question", prompt: call.text, options: { choices: call.choices, default: call.fallback } };
    case "timer":
      return { kind: "timer", options: { ms: call.ms } };
    case "worktree":
      return { kind: "worktree", options: { base: call.base } };
    case "script":
      return { kind: "workflow", options: { args: call.args } };
    case "listing":
      return { kind: "listFiles" };
    case "place":
      return { kind: "finding", options: { ...call, kind: undefined } };
    case "pin": {
      const { kind: _kind, command, ...options } = call;
      return { kind: "pinCheck", command, options };
    }
    case "test-command":
      return { kind: "testCommand" };
  }
}

/** The call in the script's own terms. Writing `iterate`'s evidence is no call of the script's. */
export function describeCall(call: Call, given: CallOptions): TestCall | undefined {
  if (call.kind === "evidence") return undefined;
  const { phase, retries, reuse, timeoutMs, rerun } = given;
  const { kind, options, ...subject } = detailsOf(call);
  return {
    kind,
    label: shownLabel(call.kind === "timer" ? `sleep ${call.ms}` : (fullLabelOf(call, given) ?? kind)),
    ...(phase === undefined ? {} : { phase }),
    ...subject,
    options: asJson({ ...options, retries, reuse, timeoutMs, rerun }) as JsonObject,
  };
}
