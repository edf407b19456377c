// Tells a script from a module that only exports things, which would succeed without doing any work.
import type { AnyNode, Node, Program } from "acorn";
import { ancestor as walk } from "acorn-walk";
import { isImported, nameOf } from "./imports.js";
import type { Refuse } from "./meta.js";

const NEVER_CALLED =
  "Nothing calls what a script exports by name, so this file would do no work. Run the script that imports it, or give it a body: `export default async function (args) { … }`.";

/** Calls that only build a value. So do those of an import, such as `z.object()`, unless they are awaited. */
const PURE = new Set(["Array", "JSON", "Map", "Math", "Object", "RegExp", "Set", "String", "Symbol"]);

function rootOf(node: AnyNode): AnyNode {
  if (node.type === "MemberExpression") return rootOf(node.object);
  return node.type === "CallExpression" ? rootOf(node.callee) : node;
}

export function isOutsideFunctions(ancestors: Node[]): boolean {
  return !ancestors.some(({ type }) => type.includes("Function"));
}

function mayDoWork(program: Program): boolean {
  let found = program.body.some(({ type }) => !type.endsWith("Declaration") && type !== "EmptyStatement");
  const onCall = ({ callee }: { callee: AnyNode }, _state: unknown, ancestors: Node[]): void => {
    const root = rootOf(callee);
    const isPure =
      root.type === "Identifier"
        ? PURE.has(root.name) || isImported(program, root.name)
        : /Literal|Array/.test(root.type);
    found ||= !isPure && isOutsideFunctions(ancestors);
  };
  walk(program, {
    AwaitExpression(_node, _state, ancestors) {
      found ||= isOutsideFunctions(ancestors);
    },
    CallExpression: onCall,
    NewExpression: onCall,
  });
  return found;
}

function exportsMoreThanMeta(node: Program["body"][number]): boolean {
  if (node.type !== "ExportNamedDeclaration") return node.type === "ExportAllDeclaration";
  const { declaration, specifiers } = node;
  if (!declaration) return specifiers.some(({ exported }) => nameOf(exported) !== "meta");
  if (declaration.type !== "VariableDeclaration") return true;
  return declaration.declarations.some(({ id }) => id.type !== "Identifier" || id.name !== "meta");
}

/** For a file with no default export. */
export function checkHasBody(program: Program, refuse: Refuse): void {
  const exported = program.body.find(exportsMoreThanMeta);
  if (exported && !mayDoWork(program)) refuse(exported, NEVER_CALLED);
}
