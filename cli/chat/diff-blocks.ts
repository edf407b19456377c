import { parsePatch, type StructuredPatch, type StructuredPatchHunk, structuredPatch } from "diff";
import { plural } from "../../protocol/text.js";
import { bad, bold, dim, good, sanitize, wrap } from "../views/style.js";
import { Block } from "./blocks.js";

const EDIT_LINES = 12;
const PATCH_LINES = 400;
const LINE_CHARS = 500;
/** Comparing takes time with the square of this, so a larger edit is only counted. */
const MAX_EDIT_LENGTH = 1000;

/** The library knows a binary file only by the line that git writes in place of its data. */
const BINARY_DATA = /^GIT binary patch\n(?:(?!diff --git ).*\n)*/gm;

interface Row {
  number?: number;
  /** With the `+`, `-` or space that a patch begins it with. */
  line: string;
}

function rowsOf(hunks: StructuredPatchHunk[]): Row[] {
  return hunks.flatMap(({ oldStart, newStart, lines }, index) => {
    let [before, after] = [oldStart, newStart];
    const rows = lines.flatMap((line): Row[] => {
      if (line.startsWith("\\")) return [];
      const number = line.startsWith("-") ? before : after;
      if (!line.startsWith("+")) before++;
      if (!line.startsWith("-")) after++;
      return [{ number, line }];
    });
    return index > 0 ? [{ line: " ⋮" }, ...rows] : rows;
  });
}

function draw(rows: Row[]): string[] {
  const digits = Math.max(...rows.map(({ number = 0 }) => `${number}`.length));
  return rows.map(({ number = "", line }) => {
    const style = line.startsWith("+") ? good : line.startsWith("-") ? bad : dim;
    const text = sanitize(line.slice(1, LINE_CHARS).replace(/^\uFEFF|\r$/g, ""));
    return `  ${dim(`${number}`.padStart(digits))} ${style(`${line[0] ?? " "} ${text}`)}`;
  });
}

function counts(rows: Row[]): string {
  const count = (mark: string): number => rows.filter(({ line }) => line.startsWith(mark)).length;
  return `+${count("+")} -${count("-")}`;
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\n$/, "").split("\n");
}

/** The start of one edit's diff. */
export function editLines({ before, after }: { before: string; after: string }): string[] {
  if (before.includes("\0") || after.includes("\0")) return [];
  const hunks =
    before === ""
      ? [{ oldStart: 0, oldLines: 0, newStart: 1, newLines: 0, lines: linesOf(after).map((line) => `+${line}`) }]
      : structuredPatch("", "", before, after, "", "", { context: 1, maxEditLength: MAX_EDIT_LENGTH })?.hunks;
  if (!hunks)
    return [
      dim(`  Rewritten, from ${plural(linesOf(before).length, "line")} to ${plural(linesOf(after).length, "line")}`),
    ];
  const rows = rowsOf(hunks);
  const more = rows.length - EDIT_LINES;
  const rest = more > 0 ? [dim(`  … and ${plural(more, "more line")} (${counts(rows)} in all)`)] : [];
  return [...draw(rows.slice(0, EDIT_LINES)), ...rest];
}

function headingOf(file: StructuredPatch, rows: Row[]): string {
  const { oldFileName, newFileName, isCreate, isDelete, isBinary, oldMode, newMode } = file;
  const name = (isDelete ? oldFileName : newFileName)?.replace(/^[ab]\//, "") ?? "";
  const facts = [
    isCreate ? "new" : isDelete ? "deleted" : oldMode !== newMode && `mode ${newMode}`,
    isBinary && "binary",
    rows.length > 0 && counts(rows),
  ];
  return `  ${bold(sanitize(name).replaceAll("\n", " "))} ${dim(facts.filter(Boolean).join(", "))}`;
}

/** A git patch. Every file is named, and each gets a fair share of the lines. `command` prints all of the patch. */
export function patchBlock(patch: string, command: string): Block {
  const files = parsePatch(patch.replace(BINARY_DATA, "Binary files differ\n")).map((file) => ({
    file,
    rows: rowsOf(file.hunks),
  }));
  const total = files.reduce((sum, { rows }) => sum + rows.length, 0);
  const share = total > PATCH_LINES ? Math.floor(PATCH_LINES / files.length) : total;
  const lines = files
    .slice(0, PATCH_LINES)
    .flatMap(({ file, rows }) => [
      headingOf(file, rows),
      ...draw(rows.slice(0, share)).map((line) => `  ${line}`),
      ...(rows.length > share && share > 0 ? [dim(`    … and ${plural(rows.length - share, "more line")}`)] : []),
    ]);
  const isCut = total > PATCH_LINES || files.length > PATCH_LINES;
  return new Block((width) => [...lines, ...(isCut ? wrap(`To see all of it: ${command}`, width, dim) : [])]);
}
