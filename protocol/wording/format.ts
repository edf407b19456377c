import { formatCount } from "../text.js";

export function localTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}

/** A count in at most five characters. */
export function compact(count: number): string {
  if (count < 1000) return `${count}`;
  const [size, unit] = count < 999_500 ? [1e3, "k"] : count < 999_500_000 ? [1e6, "M"] : [1e9, "B"];
  return `${Number((count / size).toPrecision(3))}${unit}`;
}

/** Indents every line, so that text from a model or a script cannot be mistaken for stepflow's own output. */
export function indent(text: string, by = "  "): string {
  return by + text.replaceAll("\n", `\n${by}`);
}

export function formatShare(part: number, whole: number): string {
  return `${Math.round((100 * part) / whole)}%`;
}

const MAX_LISTED = 20;

/** At most {@link MAX_LISTED} items under their title, or nothing if there are none. */
export function listed<T>(title: string, items: readonly T[], linesOf: (item: T) => string[]): string[] {
  const more =
    items.length > MAX_LISTED ? [`  and ${formatCount(items.length - MAX_LISTED)} more, which --json lists`] : [];
  return items.length === 0 ? [] : [title, ...items.slice(0, MAX_LISTED).flatMap(linesOf), ...more];
}
