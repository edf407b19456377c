import { createRequire } from "node:module";
import { getLineInfo, type Node, type Program, parse } from "acorn";
import { messageOf, UsageError } from "../../protocol/errors.js";

export interface SourcePosition {
  line: number;
  column: number;
}

/** An error in a script, with its file, line and column. */
export class CompileError extends UsageError {
  readonly file: string;
  readonly place: SourcePosition;
  readonly reason: string;

  constructor(file: string, place: SourcePosition, reason: string) {
    super(`${file}:${place.line}:${place.column}: ${reason}`);
    this.file = file;
    this.place = place;
    this.reason = reason;
  }
}

export function positionOf(code: string, node: Node): SourcePosition {
  const { line, column } = getLineInfo(code, node.start);
  return { line, column: column + 1 };
}

/** Both parsers end their messages with "(line:column)". Only acorn counts columns from 0. */
function syntaxError(file: string, error: unknown, firstColumn: 0 | 1): UsageError {
  const [, reason, line, column] = /^(.*) \((\d+):(\d+)\)$/s.exec(messageOf(error)) ?? [];
  if (reason === undefined) return new UsageError(`${file}: ${messageOf(error)}`);
  const place = { line: Number(line), column: Number(column) + 1 - firstColumn };
  return new CompileError(file, place, `Syntax error: ${reason}`);
}

function stripTypes(source: string, file: string): string {
  const { transform } = createRequire(import.meta.url)("sucrase") as typeof import("sucrase");
  try {
    return transform(source, { transforms: ["typescript"], disableESTransforms: true, keepUnusedImports: true }).code;
  } catch (error) {
    throw syntaxError(file, error, 1);
  }
}

function parseCode(code: string, file: string): Program {
  try {
    return parse(code, {
      ecmaVersion: "latest",
      allowReturnOutsideFunction: true,
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: true,
    });
  } catch (error) {
    throw syntaxError(file, error, 0);
  }
}

export function isTypeScript(file: string): boolean {
  return /\.[cm]?ts$/.test(file);
}

/** Parses a script or a module. `code` is its JavaScript, line for line as in the source. */
export function parseSource(source: string, file: string): { code: string; program: Program } {
  const plain = source.replace(/^#!/, "//");
  const code = isTypeScript(file) ? stripTypes(plain, file) : plain;
  return { code, program: parseCode(code, file) };
}
