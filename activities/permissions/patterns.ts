import { escapeRegExp } from "../../protocol/text.js";
import { actionOf } from "./danger.js";
import type { Invocation } from "./shell.js";

/** `*` matches any text. A trailing ` *` or `:*` matches any further arguments, or none. */
export function matches(pattern: string, text: string): boolean {
  const [, stem = pattern] = /^(.*)[ :]\*$/s.exec(pattern.trim()) ?? [];
  const literals = stem
    .trim()
    .split("*")
    .map((part) => escapeRegExp(part).replace(/\s+/g, " "));
  return new RegExp(`^${literals.join(".*")}${stem === pattern ? "" : "( .*)?"}$`, "s").test(text);
}

/** An allow pattern must match the command as it is written, so `git log` does not allow `PATH=. git log`. */
export function isAllowedBy(patterns: readonly string[], { text }: Invocation): boolean {
  return patterns.some((pattern) => matches(pattern, text));
}

/** A deny pattern also matches with the program's directory, variable assignments and git's global options removed. */
export function denyingPattern(patterns: readonly string[], invocation: Invocation): string | undefined {
  const plain = [invocation.args, actionOf(invocation)].map((args) =>
    [invocation.program, ...args.map(({ value }) => value)].join(" "),
  );
  return patterns.find((pattern) => [invocation.text, ...plain].some((text) => matches(pattern, text)));
}
