import type { RunEventBody } from "../../protocol/runs/events.js";
import type { RunSetup } from "../../protocol/runs/run.js";
import type { Call, CallOptions, Failed } from "../../protocol/work/calls.js";

export interface CallRequest {
  call: Call;
  options: CallOptions;
  /** Names the `parallel` entry or `pipeline` item within which identical calls are counted. */
  scope: string;
  /** The `parallel` entries and `pipeline` items around the call, outermost first, each as `/<fan-out>.<index>`. */
  scopePath: string;
}

/**
 * A message from the script to the workflow. Only a `call` gets a reply, which is the call's id. Long text (a call's
 * stack, the result as JSON, or the script's error) is passed separately, since the interpreter is slow to JSON-encode
 * it.
 */
export type GuestMessage =
  | ({ type: "call" } & CallRequest)
  /** The script no longer wants the result. */
  | { type: "withdraw"; id: string }
  | { type: "event"; event: Extract<RunEventBody, { type: "phase" | "log" | "warning" | "failure" | "finding" }> }
  | { type: "returned" }
  | { type: "failed" };

export interface Start extends Pick<RunSetup, "script" | "args"> {
  tokenBudget: number | null;
}

export interface Delivery {
  id: string;
  tokens: number;
  isPlaceholder?: boolean;
  failure?: Pick<Failed, "cause" | "error">;
}

/** The only functions that reach out of the interpreter. The script itself can see none of them. */
export interface Bridge {
  send(message: string, text: string): string;
  /** Evaluates code inside the interpreter, under a file name for its stack traces. `sourceMap` is JSON. */
  evaluate(code: string, file: string, sourceMap: string): unknown;
  /** The place in the user's files that a stack trace names, or "". */
  siteOf(stack: string): string;
  /** Whether the stack trace is of a package's own work, and not of a call from the user's files. */
  isInPackage(stack: string): boolean;
}

/** The functions that the workflow calls inside the interpreter. Every string is JSON. */
export interface Guest {
  start(start: string): void;
  deliver(delivery: string, result: string): void;
  reportUnhandled(reason: unknown): void;
}

export const MEMORY_LIMIT_MIB = 512;

export const OUT_OF_MEMORY = `The script ran out of memory: it may use ${MEMORY_LIMIT_MIB} MiB. Keep large data in files.`;
