import type { GuestMessage, Host } from "../messages.js";

/** The parameter of the function into which the build wraps this folder. */
declare const host: Host;

const { stringify } = JSON;

export function send(message: GuestMessage, text = ""): string {
  return host.send(stringify(message), text);
}

export function evaluate(code: string, file: string): unknown {
  return host.evaluate(code, file);
}
