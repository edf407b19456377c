import type { Bridge, GuestMessage } from "../messages.js";

/** The build wraps this folder's code in a function, which has this parameter (see scripts/build.js). */
declare const runner: Bridge;

const { stringify } = JSON;

export function send(message: GuestMessage, text = ""): string {
  return runner.send(stringify(message), text);
}

export function evaluate(code: string, file: string): unknown {
  return runner.evaluate(code, file);
}
