import type { Json, JsonObject } from "./json.js";
import type { Dialect } from "./script.js";
import type { Usage } from "./usage.js";

/** What decides an agent's answer. All of it goes into the call's key. */
export interface AgentCall {
  kind: "agent";
  prompt: string;
  role: string;
  schema?: JsonObject;
  model?: string;
  effort?: string;
}

/** Loads the script that `workflow()` names. */
export interface ScriptCall {
  kind: "script";
  target: { name: string } | { scriptPath: string };
  /** The script that made the call. */
  from: { path: string; dialect: Dialect };
  args?: Json;
}

/** Something that a script asks of the world. Every call is journaled. */
export type Call = AgentCall | ScriptCall;

/** How a call is shown and supervised. None of it goes into the key, so editing it repeats no work. */
export interface CallOptions {
  label?: string;
  phase?: string;
  /** Attempts at an answer that fits the schema. */
  retries?: number;
}

export interface Completed {
  kind: "completed";
  /** The result as JSON text, which is the form in which it crosses into the script. */
  json: string;
  usage: Usage;
  /** The first answer did not fit the schema, and a later one did. */
  repaired?: boolean;
  /** Why the result is only a partial one. */
  partial?: string;
}

export interface Failed {
  kind: "failed";
  /** The script's own mistakes (`invalid`) and exhausted `schema` attempts throw in both dialects. */
  cause: "invalid" | "schema" | "error";
  error: string;
  usage: Usage;
}

export type Outcome = Completed | Failed;

/** One result, in the order in which the script was given it. */
export interface JournalEntry {
  id: string;
  kind: Call["kind"];
  pass: number;
  outcome: Outcome;
}

/** Whether a later pass may take this outcome as it is. */
export function isFinal(outcome: Outcome): boolean {
  return outcome.kind === "completed" && outcome.partial === undefined;
}
