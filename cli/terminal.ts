import { fstatSync } from "node:fs";
import type { Notice } from "../protocol/notices.js";
import { escapeControls, unicodeEscape } from "../protocol/text.js";

const BAR_WIDTH = 30;

/** The first character of what GitHub's runner would take for a command. */
const RUNNER_COMMAND = /:(?=:)(?<=^[^\S\n]*:)|#(?=#\[)/gm;

export function isGitHubActions(): boolean {
  return process.env["GITHUB_ACTIONS"] === "true";
}

/** Escapes control characters, so that text from users and models cannot control the terminal, or a CI runner. */
export function printable(text: string): string {
  const plain = escapeControls(text);
  return isGitHubActions() ? plain.replace(RUNNER_COMMAND, unicodeEscape) : plain;
}

let redirect: ((text: string) => void) | undefined;

/** Redirects the output of {@link say} to a view that owns the terminal. With no argument, ends the redirection. */
export function redirectMessages(write?: (text: string) => void): void {
  redirect = write;
}

/** Progress and messages go to standard error. */
export function say(...lines: string[]): void {
  if (lines.length === 0) return;
  const text = `${printable(lines.join("\n"))}\n`;
  if (redirect) redirect(text);
  else process.stderr.write(text);
}

export function print(...lines: string[]): void {
  if (lines.length > 0) process.stdout.write(`${printable(lines.join("\n"))}\n`);
}

/** A result goes to a pipe or file exactly as it is, unless that pipe may be read by GitHub's runner. */
export function printResult(value: unknown): void {
  if (typeof value !== "string") printJson(value);
  else if (process.stdout.isTTY || (isGitHubActions() && !fstatSync(process.stdout.fd).isFile()))
    print(value.replace(/\n$/, ""));
  else process.stdout.write(value.endsWith("\n") ? value : `${value}\n`);
}

/** The escapes that {@link printable} adds are JSON's own, so the value is unchanged. */
export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, process.stdout.isTTY ? 2 : undefined));
}

export function printJsonLine(value: object): void {
  print(JSON.stringify(value));
}

export function showNotice(notice: Notice): void {
  if (notice.kind !== "progress") {
    say(notice.kind === "warning" ? `Warning: ${notice.text}` : notice.text);
  } else if (process.stderr.isTTY) {
    const bar = "#".repeat(Math.floor(notice.fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, ".");
    process.stderr.write(
      `\r${notice.text} [${bar}] ${Math.floor(notice.fraction * 100)}%${notice.fraction === 1 ? "\n" : ""}`,
    );
  }
}

export function showWarnings(texts: string[]): void {
  for (const text of texts) showNotice({ kind: "warning", text });
}
