import type { AnyNode, Literal, Program, Property } from "acorn";
import { full as walkAll } from "acorn-walk";

/** A string that an expression may evaluate to, with the node at which it is written. */
export interface StringLiteral {
  text: string;
  node: AnyNode;
}

const MAX_DEPTH = 8;

export function keyOf({ key, computed }: Property): string | undefined {
  return key.type === "Literal" ? String(key.value) : key.type === "Identifier" && !computed ? key.name : undefined;
}

/** Works out a script's values statically, where possible. A name that is declared twice, in any scope, is unknown. */
export class Constants {
  private readonly declarations = new Map<string, number>();
  private readonly values = new Map<string, AnyNode>();

  constructor(program: Program) {
    // acorn-walk reports a name that is declared or assigned to as a "VariablePattern".
    walkAll(program, (node, _state, type) => {
      if (type === "VariablePattern" && node.type === "Identifier")
        this.declarations.set(node.name, (this.declarations.get(node.name) ?? 0) + 1);
      if (node.type === "ImportDeclaration")
        for (const { local } of node.specifiers) this.declarations.set(local.name, 1);
      if (node.type === "VariableDeclarator" && node.id.type === "Identifier" && node.init)
        this.values.set(node.id.name, node.init);
    });
  }

  isDeclared(name: string): boolean {
    return this.declarations.has(name);
  }

  /** The expressions that `node` may evaluate to, following variables, properties and both branches of a condition. */
  alternatives(node: AnyNode, depth = 0): AnyNode[] {
    const through = (...nodes: AnyNode[]): AnyNode[] => nodes.flatMap((one) => this.alternatives(one, depth + 1));
    if (depth > MAX_DEPTH) return [node];
    switch (node.type) {
      case "Identifier": {
        const value = this.declarations.get(node.name) === 1 ? this.values.get(node.name) : undefined;
        return value ? through(value) : [node];
      }
      case "ConditionalExpression":
        return through(node.consequent, node.alternate);
      case "LogicalExpression":
        return node.operator === "&&" ? through(node.right) : through(node.left, node.right);
      case "MemberExpression": {
        const { property, computed } = node;
        const name = !computed && property.type === "Identifier" ? property.name : undefined;
        const found = this.properties(node.object, depth + 1).filter((one) => name && keyOf(one) === name);
        return found.length > 0 ? through(...found.map(({ value }) => value)) : [node];
      }
      default:
        return [node];
    }
  }

  /** The properties of the objects that `node` may evaluate to, including spread ones. */
  properties(node: AnyNode, depth = 0): Property[] {
    if (depth > MAX_DEPTH) return [];
    return this.alternatives(node, depth)
      .flatMap((one) => (one.type === "ObjectExpression" ? one.properties : []))
      .flatMap((part) => (part.type === "Property" ? [part] : this.properties(part.argument, depth + 1)));
  }

  texts(node: AnyNode): StringLiteral[] {
    return this.alternatives(node).flatMap((one): StringLiteral[] => {
      const isPlain = one.type === "TemplateLiteral" && one.expressions.length === 0;
      const text = isPlain ? one.quasis[0]?.value.cooked : (one as Partial<Literal>).value;
      return typeof text === "string" && text !== "" ? [{ text, node: one }] : [];
    });
  }

  /** The strings in the arrays that `node` may evaluate to. */
  items(node: AnyNode): StringLiteral[] {
    return this.alternatives(node)
      .flatMap((one) => (one.type === "ArrayExpression" ? one.elements : []))
      .flatMap((item) => (item ? this.texts(item) : []));
  }
}
