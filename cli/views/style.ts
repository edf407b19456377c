import { styleText } from "node:util";
import { type EditorTheme, type MarkdownTheme, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { printable } from "../terminal.js";

export type TextStyle = (text: string) => string;

function textStyle(format: Parameters<typeof styleText>[0]): TextStyle {
  return (text) => (process.env["NO_COLOR"] ? text : styleText(format, text, { validateStream: false }));
}

export const plain: TextStyle = (text) => text;
export const bold = textStyle("bold");
export const dim = textStyle("dim");
export const accent = textStyle("cyan");
export const good = textStyle("green");
export const caution = textStyle("yellow");
export const bad = textStyle("red");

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
  italic: textStyle("italic"),
  strikethrough: textStyle("strikethrough"),
  underline: textStyle("underline"),
};

export const EDITOR: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: accent, selectedText: accent, description: dim, scrollInfo: dim, noMatch: dim },
};

/** Makes untrusted text safe to measure and show: escapes control characters, and expands tabs. */
export function sanitize(text: string): string {
  return printable(text).replaceAll("\t", "   ");
}

export function clip(line: string, width: number): string {
  return truncateToWidth(line, width, "…");
}

/** Sanitizes and wraps untrusted text. The first line starts with `mark`, and the others with `margin`. */
export function wrap(text: string, width: number, style = plain, mark = "  ", margin = "  "): string[] {
  const lines = wrapTextWithAnsi(sanitize(text), Math.max(1, width - 2));
  return lines.map((line, index) => (index === 0 ? mark : margin) + style(line));
}
