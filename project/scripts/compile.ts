import type { ExportDefaultDeclaration, ExportNamedDeclaration, Node } from "acorn";
import { ancestor as walk } from "acorn-walk";
import { GIVEN_ARGS, type ScriptMeta } from "../../protocol/setup/script.js";
import { checkHasBody, isOutsideFunctions } from "./body.js";
import { importsOf, isImported, MAIN, nameOf, type ScriptImport } from "./imports.js";
import { type Refuse, readMeta } from "./meta.js";
import { CompileError, parseSource, positionOf } from "./parse.js";

const AT_THE_TOP =
  "An import must be an `import` statement at the top level, so that it is bundled before the run starts.";
const NO_IMPORT_META = "A script has no import.meta. Its agents and jobs start in the working directory.";
const NOT_A_FUNCTION = "A script's default export is its body: write `export default async function (args) { … }`.";
const TWO_BODIES =
  "This `return` would end the script before its default export is called. Move it into that function.";
const META_ELSEWHERE = "meta is read without running anything, so write `export const meta = { … }` in this file.";

function metaOf({ declaration }: ExportNamedDeclaration, refuse: Refuse): ScriptMeta | undefined {
  if (declaration?.type !== "VariableDeclaration") return undefined;
  const value = declaration.declarations.find(({ id }) => id.type === "Identifier" && id.name === "meta")?.init;
  return value ? readMeta(value, refuse) : undefined;
}

/** Replaces parts of a script, and keeps every other character on its line. */
class Rewriter {
  private readonly edits: { start: number; end: number; text: string }[] = [];

  /** The semicolon ends the previous statement, as the keyword in its place did. */
  blank(start: number, end: number, text = ";"): void {
    this.edits.push({ start, end, text });
  }

  apply(code: string): string {
    let result = code;
    for (const { start, end, text } of this.edits.toSorted((a, b) => b.start - a.start || b.end - a.end)) {
      const spaces = code.slice(start, end).replace(/./g, " ");
      result =
        result.slice(0, start) + text + spaces.replace(new RegExp(`^ {0,${text.length}}`), "") + result.slice(end);
    }
    return result;
  }
}

/** Turns the default export into a declaration, and returns its name. */
function declareDefault(node: ExportDefaultDeclaration, code: string, rewriter: Rewriter, refuse: Refuse): string {
  const { declaration, start, end } = node;
  if (/^(Literal|Template|Object|Array|Class|Await)/.test(declaration.type)) refuse(node, NOT_A_FUNCTION);
  const keywordsEnd = code.indexOf("default", start) + "default".length;
  const name = declaration.type === "FunctionDeclaration" ? declaration.id?.name : undefined;
  rewriter.blank(start, keywordsEnd, name ? ";" : `;const ${MAIN} =`);
  rewriter.blank(end, end);
  return name ?? MAIN;
}

export interface Compilation {
  /** The body of an async function. Line numbers are preserved. */
  code: string;
  meta: ScriptMeta;
  imports: ScriptImport[];
}

/** Compiles a script's own file, without running it or reading what it imports. */
export function compileScript(source: string, file: string): Compilation {
  const { code, program } = parseSource(source, file);
  const refuse: Refuse = (node, reason) => {
    throw new CompileError(file, positionOf(code, node), reason);
  };
  const rewriter = new Rewriter();
  const blankImport = (node: Node, _state: unknown, ancestors: Node[]): void => {
    if (ancestors.length > 2) refuse(node, AT_THE_TOP);
    rewriter.blank(node.start, node.end);
  };

  let meta: ScriptMeta = {};
  let main: string | undefined;
  let earlyReturn: Node | undefined;
  walk(program, {
    ImportDeclaration: blankImport,
    ExportAllDeclaration: blankImport,
    ImportExpression: (node) => refuse(node, AT_THE_TOP),
    MetaProperty(node) {
      if (node.meta.name === "import") refuse(node, NO_IMPORT_META);
    },
    ReturnStatement(node, _state, ancestors) {
      if (isOutsideFunctions(ancestors)) earlyReturn ??= node;
    },
    ExportDefaultDeclaration(node, _state, ancestors) {
      if (main !== undefined || ancestors.length > 2) refuse(node, NOT_A_FUNCTION);
      main = declareDefault(node, code, rewriter, refuse);
    },
    ExportNamedDeclaration(node, state, ancestors) {
      for (const { exported, local } of node.specifiers) {
        if (nameOf(exported) === "default") main = node.source ? MAIN : nameOf(local);
        if (nameOf(exported) === "meta" && (node.source || isImported(program, nameOf(local))))
          refuse(node, META_ELSEWHERE);
      }
      meta = metaOf(node, refuse) ?? meta;
      if (node.source) blankImport(node, state, ancestors);
      else rewriter.blank(node.start, node.declaration?.start ?? node.end);
    },
  });
  if (main === undefined) checkHasBody(program, refuse);
  else if (earlyReturn) refuse(earlyReturn, TWO_BODIES);
  const call = main === undefined ? "" : `\n;return ${main}(${GIVEN_ARGS});`;
  return { code: rewriter.apply(code) + call, meta, imports: importsOf(program, code, file) };
}
