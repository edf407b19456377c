import { escapeRegExp } from "../../protocol/text.js";
import { actionOf } from "./danger.js";
import type { Invocation } from "./shell.js";

/** `*` stands for any text. A last ` *` or `:*` stands for any further arguments, or none. */
export function matches(pattern: string, text: string): boolean {
  const [, stem = pattern] = /^(.*)[ :]\*$/s.exec(pattern.trim()) ?? [];
  const literals = stem
    .trim()
    .split("*")
    .map((part) => escapeRegExp(part).replace(/\s+/g, " "));
  return new RegExp(`^${literals.join(".*")}${stem === pattern ? "" : "( .*)?"}$`, "s").test(text);
}

/** An allowing pattern must fit the command as it is written, so `PATH=. git log` is not `git log`. */
export function isAllowedBy(patterns: readonly string[], { text }: Invocation): boolean {
  return patterns.some((pattern) => matches(pattern, text));
}

/** A denying pattern also fits through the program's folder, its variables and git's own options. */
export function denyingPattern(patterns: readonly string[], invocation: Invocation): string | undefined {
  const plain = [invocation.args, actionOf(invocation)].map((args) =>
    [invocation.program, ...args.map(({ value }) => value)].join(" "),
  );
  return patterns.find((pattern) => [invocation.text, ...plain].some((text) => matches(pattern, text)));
}
