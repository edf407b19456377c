import { plural } from "../../protocol/text.js";
import { tokensOf, type Usage } from "../../protocol/work/usage.js";

export function formatUsage(usage: Usage): string {
  const { costUsd } = usage;
  const cost = costUsd === null ? "price unknown" : `$${costUsd.toFixed(costUsd > 0 && costUsd < 0.1 ? 4 : 2)}`;
  return `${plural(tokensOf(usage), "token")}, ${cost}`;
}

export function localTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}

/** Rows in aligned columns. */
export function table(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** Indents every line, so that no line of a model's or script's text can pass for one of ours. */
export function indent(text: string, by = "  "): string {
  return by + text.replaceAll("\n", `\n${by}`);
}
