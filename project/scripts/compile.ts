import { createRequire } from "node:module";
import { type ExportNamedDeclaration, getLineInfo, type Node, type Program, parse } from "acorn";
import { simple as walk } from "acorn-walk";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { ScriptMeta } from "../../protocol/setup/script.js";
import { type Refuse, readMeta } from "./meta.js";

const NO_IMPORTS =
  "A script cannot import modules. Run a command with job(), give the work to agent(), or pass data in with --args.";
const AT_THE_TOP = "Write the script's steps at the top level, and give its result with `return`.";
const NO_DEFAULT_EXPORT = `A script has no default export. ${AT_THE_TOP}`;
const NEVER_CALLED = `Nothing calls a function that a script exports. ${AT_THE_TOP}`;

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

export function parseScript(code: string, file: string): Program {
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

function metaOf({ declaration }: ExportNamedDeclaration, refuse: Refuse): ScriptMeta | undefined {
  if (declaration?.type !== "VariableDeclaration") return undefined;
  const value = declaration.declarations.find(({ id }) => id.type === "Identifier" && id.name === "meta")?.init;
  return value ? readMeta(value, refuse) : undefined;
}

function isExportedFunction(node: Program["body"][number]): boolean {
  return node.type === "ExportNamedDeclaration" && node.declaration?.type === "FunctionDeclaration";
}

/** Whether the node declares only literals or functions, and so does none of a script's work. */
function isConstant(node: Program["body"][number]): boolean {
  const declaration = node.type === "ExportNamedDeclaration" ? node.declaration : node;
  return (
    declaration?.type === "VariableDeclaration" &&
    declaration.declarations.every(({ init }) => !init || /Literal|Object|Array|Function/.test(init.type))
  );
}

/** Turns a script into the body of an async function, without running it. Line numbers are preserved. */
export function compileScript(source: string, file: string): { code: string; meta: ScriptMeta } {
  const plain = source.replace(/^#!/, "//");
  const parsed = /\.[cm]?ts$/.test(file) ? stripTypes(plain, file) : plain;
  const refuse: Refuse = (node, reason) => {
    throw new CompileError(file, positionOf(parsed, node), reason);
  };
  const refuseImport = (node: Node): never => refuse(node, NO_IMPORTS);

  let code = parsed;
  let meta: ScriptMeta = {};
  const program = parseScript(parsed, file);
  walk(program, {
    ImportDeclaration: refuseImport,
    ImportExpression: refuseImport,
    ExportAllDeclaration: refuseImport,
    ExportDefaultDeclaration: (node) => refuse(node, NO_DEFAULT_EXPORT),
    MetaProperty(node) {
      if (node.meta.name === "import") refuseImport(node);
    },
    ExportNamedDeclaration(node) {
      if (node.source) refuseImport(node);
      meta = metaOf(node, refuse) ?? meta;
      const end = node.declaration?.start ?? node.end;
      // `export` is replaced by a semicolon, which ends the previous statement as the keyword did.
      code = `${code.slice(0, node.start)};${code.slice(node.start + 1, end).replace(/./g, " ")}${code.slice(end)}`;
    },
  });
  const [exported, ...others] = program.body.filter((node) => node.type !== "FunctionDeclaration" && !isConstant(node));
  if (exported && [exported, ...others].every(isExportedFunction)) refuse(exported, NEVER_CALLED);
  return { code, meta };
}
