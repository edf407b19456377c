import { table as drawTable, getBorderCharacters, type TableUserConfig } from "table";
import { printable } from "../terminal.js";

const BORDERLESS: TableUserConfig = {
  border: getBorderCharacters("void"),
  columnDefault: { paddingLeft: 0, paddingRight: 2 },
  drawHorizontalLine: () => false,
  drawVerticalLine: () => false,
};

/** The library rejects control characters, and would turn a line break into a second line. */
function cellText(text: string): string {
  return printable(text).replace(/[\t\n]/g, " ");
}

/** One line per row, in columns that are aligned by display width. All rows must have the same number of cells. */
export function table(rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const cells = rows.map((row) => row.map(cellText));
  const lines = drawTable(cells, BORDERLESS).split("\n").slice(0, -1);
  return lines.map((line) => line.trimEnd());
}
