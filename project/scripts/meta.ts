import type { Expression, Node, Property, SpreadElement } from "acorn";
import { isRecord, type Json } from "../../protocol/json.js";
import type { ScriptMeta } from "../../protocol/setup/script.js";
import { keyOf } from "./constants.js";

/** Throws the compile error for a place in the script. */
export type Refuse = (node: Node, reason: string) => never;

const NOT_LITERAL =
  "meta must be a literal, because it is read without running the script. Write the value out in place.";

function evaluate(node: Expression | SpreadElement, refuse: Refuse): Json {
  switch (node.type) {
    case "Literal":
      return typeof node.value === "bigint" || node.regex ? refuse(node, NOT_LITERAL) : ((node.value ?? null) as Json);
    case "TemplateLiteral":
      return node.expressions.length === 0 ? (node.quasis[0]?.value.cooked ?? "") : refuse(node, NOT_LITERAL);
    case "ArrayExpression":
      return node.elements.map((element) => (element ? evaluate(element, refuse) : null));
    case "ObjectExpression":
      return Object.fromEntries(
        node.properties.map((property) => {
          if (property.type !== "Property" || property.computed) return refuse(property, NOT_LITERAL);
          const key = property.key.type === "Identifier" ? property.key.name : evaluate(property.key, refuse);
          return [key, evaluate(property.value, refuse)];
        }),
      ) as Json;
    case "UnaryExpression": {
      const operand = evaluate(node.argument, refuse);
      return node.operator === "-" && typeof operand === "number" ? -operand : refuse(node, NOT_LITERAL);
    }
    case "BinaryExpression": {
      // People split a long description over several lines with `+`.
      if (node.operator !== "+" || node.left.type === "PrivateIdentifier") return refuse(node, NOT_LITERAL);
      const [left, right] = [evaluate(node.left, refuse), evaluate(node.right, refuse)];
      return typeof left === "string" && typeof right === "string" ? left + right : refuse(node, NOT_LITERAL);
    }
    default:
      return refuse(node, NOT_LITERAL);
  }
}

/** The innermost node on the way to the value at `keys`. */
function nodeAt(node: Expression | SpreadElement, [key, ...rest]: string[]): Node {
  const isAtKey = (part: Property | SpreadElement): part is Property => part.type === "Property" && keyOf(part) === key;
  const inner =
    node.type === "ObjectExpression"
      ? node.properties.findLast(isAtKey)?.value
      : node.type === "ArrayExpression"
        ? node.elements[Number(key)]
        : undefined;
  return inner ? nodeAt(inner, rest) : node;
}

/** A schema is validated only when it is used, since listing scripts should not have to load a validator. */
const argsSources = new WeakMap<object, { meta: Expression; refuse: Refuse }>();

/** Throws the compile error for the place at `keys` in a `meta.args`, if this process has read it from its source. */
export function refuseArgsSchema(schema: object, keys: string[], reason: string): void {
  const source = argsSources.get(schema);
  source?.refuse(nodeAt(source.meta, ["args", ...keys]), reason);
}

/** Reads the value of `export const meta`. Keys that stepflow does not know are left out. */
export function readMeta(node: Expression, refuse: Refuse): ScriptMeta {
  const meta = evaluate(node, refuse);
  if (!isRecord(meta)) return refuse(node, 'meta must be an object, such as { name: "audit" }.');
  const text = (value: unknown, key: string): string | undefined =>
    typeof value === "string"
      ? value
      : (value ?? undefined) === undefined
        ? undefined
        : refuse(node, `${key} must be text.`);

  const reuse = meta["reuse"] ?? undefined;
  if (reuse !== undefined && typeof reuse !== "boolean") return refuse(node, "meta.reuse must be true or false.");
  const phases = meta["phases"] ?? [];
  if (!Array.isArray(phases)) return refuse(node, 'meta.phases must be a list, such as [{ title: "Scan" }].');
  const args = meta["args"] ?? undefined;
  if (isRecord(args)) argsSources.set(args, { meta: node, refuse });
  return {
    name: text(meta["name"], "meta.name"),
    description: text(meta["description"], "meta.description"),
    whenToUse: text(meta["whenToUse"], "meta.whenToUse"),
    args,
    reuse,
    phases: phases.map((entry) => {
      const phase: Record<string, unknown> = isRecord(entry) ? entry : { title: entry };
      return {
        title: text(phase["title"], "A phase's title") ?? refuse(node, "Each of meta.phases needs a title."),
        detail: text(phase["detail"], "A phase's detail"),
        model: text(phase["model"], "A phase's model"),
      };
    }),
  };
}
