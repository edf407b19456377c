import { styleText } from "node:util";
import { type EditorTheme, type MarkdownTheme, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { printable } from "../terminal.js";

export type Paint = (text: string) => string;

function painter(format: Parameters<typeof styleText>[0]): Paint {
  return (text) => (process.env["NO_COLOR"] ? text : styleText(format, text, { validateStream: false }));
}

export const plain: Paint = (text) => text;
export const bold = painter("bold");
export const dim = painter("dim");
export const accent = painter("cyan");
export const good = painter("green");
export const caution = painter("yellow");
export const bad = painter("red");

export const MARKDOWN: MarkdownTheme = {
  heading: accent,
  link: accent,
  linkUrl: dim,
  code: accent,
  codeBlock: plain,
  codeBlockBorder: dim,
  quote: dim,
  quoteBorder: dim,
  hr: dim,
  listBullet: accent,
  bold,
  italic: painter("italic"),
  strikethrough: painter("strikethrough"),
  underline: painter("underline"),
};

export const EDITOR: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: accent, selectedText: accent, description: dim, scrollInfo: dim, noMatch: dim },
};

/** Makes untrusted text safe to measure and show: escapes control characters, and expands tabs. */
export function safe(text: string): string {
  return printable(text).replaceAll("\t", "   ");
}

export function clip(line: string, width: number): string {
  return truncateToWidth(line, width, "…");
}

/** Sanitizes and wraps untrusted text. The first line starts with `mark`, and the others with `margin`. */
export function wrap(text: string, width: number, paint = plain, mark = "  ", margin = "  "): string[] {
  const lines = wrapTextWithAnsi(safe(text), Math.max(1, width - 2));
  return lines.map((line, index) => (index === 0 ? mark : margin) + paint(line));
}
