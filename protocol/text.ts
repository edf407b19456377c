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

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
