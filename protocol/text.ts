import type { Json } from "./json.js";

/** `text` on one line of at most `width` characters. */
export function headline(text: string, width: number): string {
  const line = text
    .trimStart()
    .slice(0, width * 8)
    .replace(/\s+/g, " ")
    .trimEnd();
  const characters = Array.from(line);
  return characters.length > width ? `${characters.slice(0, width - 1).join("")}…` : line;
}

/** The start of `text`, and how much more there is. */
export function excerpt(text: string, maxChars: number): string {
  const more = text.length - maxChars;
  return more > 0 ? `${text.slice(0, maxChars)}\n[and ${plural(more, "more character")}]` : text;
}

/** Adds thousands separators. `toLocaleString` would load locale data, which slows every command. */
export function formatCount(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatDuration(ms: number): string {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 60) return `${Number(seconds.toFixed(1))} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Escapes a line so that Markdown shows it literally, and does not turn addresses into links. */
export function asMarkdownText(line: string): string {
  return line.replace(/[!-/:-@[-`{-~]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** The first few of `names`, and how many more there are. */
export function someOf(names: readonly string[], shown = 3): string {
  const more = names.length - shown;
  const listed = names.slice(0, shown).map((name) => headline(name, 200));
  return listed.join(", ") + (more > 0 ? ` and ${formatCount(more)} more` : "");
}

const SHORT_JSON_CHARS = 4000;

/** The value itself if it is small, and otherwise the start of its text. */
export function shortJson(value: Json): Json {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > SHORT_JSON_CHARS ? excerpt(text, SHORT_JSON_CHARS) : value;
}

/** The text as one word of a shell command. */
export function shellWord(text: string): string {
  return /^[\w./=:@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Control characters, and the marks that reorder text. Line breaks and tabs are not among them. */
const UNPRINTABLE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Makes the characters visible that could hide or reorder text where it is shown. */
export function escapeControls(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, unicodeEscape);
}
