import type { GuestMessage, Host } from "../messages.js";

/** The build wraps this folder's code in a function, which has this parameter (see scripts/build.js). */
declare const host: Host;

const { stringify } = JSON;

export function send(message: GuestMessage, text = ""): string {
  return host.send(stringify(message), text);
}

export function evaluate(code: string, file: string): unknown {
  return host.evaluate(code, file);
}
