import type { SourceMap } from "../../../protocol/setup/script.js";
import type { Bridge, GuestMessage } from "../messages.js";

/** The build wraps this folder's code in a function, which has this parameter (see scripts/build.js). */
declare const runner: Bridge;

const { stringify } = JSON;

export function send(message: GuestMessage, text = ""): string {
  return runner.send(stringify(message), text);
}

export function evaluate(code: string, file: string, sourceMap?: SourceMap): unknown {
  return runner.evaluate(code, file, stringify(sourceMap ?? null));
}

export function siteOf(error: Error): string | undefined {
  return runner.siteOf(String(error.stack)) || undefined;
}

export function isInPackage(error: Error): boolean {
  return runner.isInPackage(String(error.stack));
}
