import { isBuiltin } from "node:module";
import type { Identifier, ImportDeclaration, Literal, Program } from "acorn";
import { simple as walk } from "acorn-walk";
import { USE_A_TASK } from "../../protocol/setup/script-api.js";
import { CompileError, isTypeScript, positionOf, type SourcePosition } from "./parse.js";

/** The name of a default export that has none of its own. */
export const MAIN = "$main";

/** One of a script's `import` or `export … from` statements. */
export interface ScriptImport {
  /** The module's name in quotes, and any attributes after it. */
  from: string;
  /** Each name that the script uses, with its `import` clause, such as `{ a as b }` for `b`. */
  bindings: { name: string; clause: string }[];
  place: SourcePosition;
}

export function needsNode(name: string): string {
  return `A script cannot import "${name}", which needs Node. ${USE_A_TASK}`;
}

export function nameOf(node: Identifier | Literal): string {
  return node.type === "Identifier" ? node.name : String(node.value);
}

export function isImported({ body }: Program, name: string): boolean {
  return body.some(
    (node) => node.type === "ImportDeclaration" && node.specifiers.some(({ local }) => local.name === name),
  );
}

function clauseOf(specifier: ImportDeclaration["specifiers"][number]): string {
  const { name } = specifier.local;
  if (specifier.type === "ImportDefaultSpecifier") return name;
  if (specifier.type === "ImportNamespaceSpecifier") return `* as ${name}`;
  return `{ ${JSON.stringify(nameOf(specifier.imported))} as ${name} }`;
}

function usedNames(program: Program): Set<string> {
  const names = new Set<string>();
  walk(program, {
    Identifier: ({ name }) => names.add(name),
    ExportNamedDeclaration({ specifiers, source }) {
      for (const { local } of source ? [] : specifiers) names.add(nameOf(local));
    },
  });
  return names;
}

/** A name that is not used as a value is left out, since in TypeScript it may be a type's. */
export function importsOf(program: Program, code: string, file: string): ScriptImport[] {
  const statements = program.body.filter((node) => "source" in node && node.source);
  const used = statements.length > 0 ? usedNames(program) : new Set();
  return statements.flatMap((node) => {
    if (!("source" in node) || !node.source) return [];
    const place = positionOf(code, node);
    if (isBuiltin(nameOf(node.source))) throw new CompileError(file, place, needsNode(nameOf(node.source)));
    const from = code
      .slice(node.source.start, node.end)
      .replace(/;$/, "")
      .replace(/\s*\n\s*/g, " ");
    const bindings = ("specifiers" in node ? node.specifiers : []).flatMap((specifier) => {
      if (specifier.type !== "ExportSpecifier")
        return used.has(specifier.local.name) ? { name: specifier.local.name, clause: clauseOf(specifier) } : [];
      const clause = `{ ${JSON.stringify(nameOf(specifier.local))} as ${MAIN} }`;
      return nameOf(specifier.exported) === "default" ? { name: MAIN, clause } : [];
    });
    const hasClause = code.slice(node.start, node.source.start).trim() !== "import";
    const isOnlyForTypes = isTypeScript(file) && hasClause && bindings.length === 0;
    return isOnlyForTypes ? [] : { from, bindings, place };
  });
}
