import type { Call, CallOptions } from "../../../protocol/calls.js";
import { siteOf } from "../../../protocol/script.js";
import type { Delivery } from "../messages.js";
import { send } from "./host.js";
import { Lane } from "./lanes.js";

/** A failure's `error` carries the stack of the call, so that it points at the script's own line. */
export type Answer =
  { value: unknown; failure?: undefined } | { failure: NonNullable<Delivery["failure"]>; error: Error };

const waiting = new Map<string, { lane: Lane; origin: Error; resolve: (answer: Answer) => void }>();
let tokensSpent = 0;

export function spent(): number {
  return tokensSpent;
}

export function request(call: Call, options: CallOptions = {}): Promise<Answer> {
  const lane = Lane.current;
  const origin = new Error();
  const id = send({ type: "call", call, options, scope: lane.scope, site: siteOf(origin.stack) ?? "script" });
  lane.noteCall(id);
  return new Promise((resolve) => waiting.set(id, { lane, origin, resolve }));
}

export function deliver({ id, tokens, failure }: Delivery, value: unknown): void {
  const call = waiting.get(id);
  if (!call) return;
  waiting.delete(id);
  tokensSpent += tokens;
  Lane.current = call.lane;
  call.resolve(failure ? { failure, error: Object.assign(call.origin, { message: failure.error }) } : { value });
}
