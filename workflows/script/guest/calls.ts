import type { CompiledScript } from "../../../protocol/setup/script.js";
import type { Call, CallOptions } from "../../../protocol/work/calls.js";
import type { Delivery } from "../messages.js";
import { send } from "./bridge.js";
import { CallScope } from "./call-scope.js";
import { markRecorded, recordFailure } from "./errors.js";

/** What the primitives of one script share. */
export interface ScriptContext {
  script: CompiledScript;
  phase?: string;
}

export interface Answer extends Pick<Delivery, "isPlaceholder"> {
  value: unknown;
  /** `error` carries the stack of the call, so that it points at the script's own line. */
  failure?: { cause: NonNullable<Delivery["failure"]>["cause"]; error: Error };
}

const waiting = new Map<string, { callScope: CallScope; origin: Error; resolve: (answer: Answer) => void }>();
let tokensSpent = 0;

export function spent(): number {
  return tokensSpent;
}

export function request(call: Call, options: CallOptions = {}): Promise<Answer> & { id: string } {
  const callScope = CallScope.current;
  const origin = new Error();
  const id = send({ type: "call", call, options, scope: callScope.scope, scopePath: callScope.path }, origin.stack);
  callScope.noteCall(id);
  return Object.assign(new Promise<Answer>((resolve) => waiting.set(id, { callScope, origin, resolve })), { id });
}

export function withdraw(id: string): void {
  if (waiting.delete(id)) send({ type: "withdraw", id });
}

export function deliver({ id, tokens, failure, isPlaceholder }: Delivery, value: unknown): void {
  const call = waiting.get(id);
  if (!call) return;
  waiting.delete(id);
  tokensSpent += tokens;
  CallScope.current = call.callScope;
  call.resolve({
    value,
    isPlaceholder,
    failure: failure && { cause: failure.cause, error: Object.assign(call.origin, { message: failure.error }) },
  });
}

/** Returns a task's value, or throws its failure, which the run has already recorded. */
export function valueOrThrow({ value, failure }: Answer): unknown {
  if (!failure) return value;
  markRecorded(failure.error);
  throw failure.error;
}

/** Returns a task's value. If the task failed through no fault of the script, the dialect picks `null` or a throw. */
export function valueByDialect({ script }: ScriptContext, answer: Answer): unknown {
  const isExternalFailure = answer.failure?.cause === "error" || answer.failure?.cause === "skipped";
  return isExternalFailure && script.dialect === "claude" ? null : valueOrThrow(answer);
}

/** Makes a call that is not a task. Nothing else records such a call's failure, so it is recorded here and thrown. */
export async function requestOrThrow(label: string, call: Call): Promise<unknown> {
  const { value, failure } = await request(call, { label });
  if (!failure) return value;
  recordFailure(label, failure.error);
  throw failure.error;
}
