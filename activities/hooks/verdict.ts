// Reads what a hook has decided from its exit code and its output, as Claude Code does.
import { isRecord, type JsonObject, tryParseJson } from "../../protocol/json.js";
import type { HookEvent } from "../../protocol/setup/hooks.js";
import { excerpt } from "../../protocol/text.js";

const MAX_CHARS = 10_000;
const BLOCKING_EXIT_CODE = 2;

export interface Verdict {
  /** Before a tool, `block` denies the call. At an agent's stop, it sends the agent back to work. */
  decision?: "allow" | "ask" | "block";
  reason?: string;
  /** For the model. */
  context?: string;
  updatedInput?: JsonObject;
  updatedOutput?: string;
  /** Set, to the reason, if the agent must not go on. */
  halt?: string;
  /** For the user. */
  message?: string;
  /** The hook ran into an error, and decides nothing. */
  hasFailed?: boolean;
}

const DECISIONS = new Map<unknown, Verdict["decision"]>([
  ["allow", "allow"],
  ["approve", "allow"],
  ["ask", "ask"],
  ["defer", "ask"],
  ["deny", "block"],
  ["block", "block"],
]);

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value.trim() !== "" ? excerpt(value.trim(), MAX_CHARS) : undefined;
}

/** A replacement has the shape of the tool's response, such as `{stdout, stderr}` for a command. */
function outputOf(value: unknown): string | undefined {
  if (value === undefined || typeof value === "string") return value;
  const streams = isRecord(value) ? [value["stdout"], value["stderr"]].filter((text) => typeof text === "string") : [];
  return streams.length > 0 ? streams.join("") : JSON.stringify(value);
}

export function readVerdict(event: HookEvent, exitCode: number, stdout: string, stderr: string): Verdict {
  const parsed = tryParseJson(stdout.trim());
  const json = isRecord(parsed) ? parsed : {};
  const own = isRecord(json["hookSpecificOutput"]) ? json["hookSpecificOutput"] : {};
  const stated = textOf(own["permissionDecision"] ?? json["permissionDecision"] ?? json["decision"])?.toLowerCase();
  // A decision that is misspelt must not let the call through.
  const decision = stated === undefined ? undefined : (DECISIONS.get(stated) ?? "ask");
  const reason = textOf(own["permissionDecisionReason"] ?? json["reason"]);
  const isBlocking = exitCode === BLOCKING_EXIT_CODE;
  const plainText = event === "SessionStart" && exitCode === 0 && !isRecord(parsed) ? stdout : undefined;
  return {
    decision: isBlocking ? "block" : decision,
    reason: isBlocking && decision !== "block" ? textOf(stderr) : (reason ?? textOf(stderr)),
    context: textOf(own["additionalContext"] ?? plainText),
    updatedInput: isRecord(own["updatedInput"]) ? (own["updatedInput"] as JsonObject) : undefined,
    updatedOutput: outputOf(own["updatedToolOutput"] ?? own["updatedMCPToolOutput"]),
    halt: json["continue"] === false ? (textOf(json["stopReason"]) ?? "It gave no reason.") : undefined,
    message: textOf(json["systemMessage"]),
    hasFailed: exitCode !== 0 && !isBlocking && !isRecord(parsed),
  };
}

/** `block` wins over `ask`, and `ask` over `allow`. */
export function combine(verdicts: Verdict[]): Verdict {
  const decision = (["block", "ask", "allow"] as const).find((one) =>
    verdicts.some((verdict) => verdict.decision === one),
  );
  const joined = (texts: (string | undefined)[]): string | undefined => texts.filter(Boolean).join("\n") || undefined;
  return {
    decision,
    reason: decision && joined(verdicts.map((verdict) => (verdict.decision === decision ? verdict.reason : undefined))),
    context: joined(verdicts.map(({ context }) => context)),
    updatedInput: verdicts.findLast(({ updatedInput }) => updatedInput)?.updatedInput,
    updatedOutput: verdicts.findLast(({ updatedOutput }) => updatedOutput !== undefined)?.updatedOutput,
    halt: joined(verdicts.map(({ halt }) => halt)),
  };
}
