import type { AnyNode, CallExpression, NewExpression, ObjectExpression, Property } from "acorn";
import { ancestor as walk } from "acorn-walk";
import {
  BUILT_IN_GLOBALS,
  MISSING_GLOBALS,
  nondeterministic,
  OPTIONS,
  PHASE_TAKES_NO_CALLBACK,
  type Primitive,
  SCRIPT_GLOBALS,
  unknownOption,
} from "../../protocol/setup/script-api.js";
import { Constants, keyOf, type StringLiteral } from "./constants.js";
import { nameOf } from "./imports.js";
import { CompileError, parseSource, positionOf, type SourcePosition } from "./parse.js";

/**
 * For an error, a warning or a note, `text` is the message. For the other kinds, it is a name in the script that the
 * caller must look up.
 */
export interface ScriptDiagnostic extends SourcePosition {
  kind: "error" | "warning" | "note" | "role" | "model" | "tool" | "script" | "scriptPath";
  text: string;
}

const GLOBALS = new Set([...BUILT_IN_GLOBALS, ...SCRIPT_GLOBALS, "arguments"]);

/** Any object with one of these keys is treated as an agent's options or a phase, since many scripts wrap agent(). */
const AGENT_OPTION_KEYS = new Set(["agentType", "schema", "label", "phase", "title"]);

const JSON_TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

const COMPUTED_ROLE = "This role is chosen as the script runs, so only --rehearse can check it.";

const META_NOT_READ = "A script's meta is read only from `export const meta = { … }`, so this one has no effect.";

class Review {
  readonly diagnostics = new Map<string, ScriptDiagnostic>();
  private readonly code: string;
  private readonly constants: Constants;
  private readonly unknown = new Map<string, AnyNode>();
  private readonly schemas = new Set<AnyNode>();
  /** Globals that the script tests for before it uses them, or defines itself. */
  private readonly guarded = new Set<string>();

  constructor(source: string, file: string) {
    const { code, program } = parseSource(source, file);
    this.code = code;
    this.constants = new Constants(program);
    walk(program, {
      Identifier: (node, _state, ancestors) => {
        if (!GLOBALS.has(node.name) && !this.unknown.has(node.name) && !isExpectedToThrow(ancestors))
          this.unknown.set(node.name, node);
      },
      UnaryExpression: ({ operator, argument }) => {
        if (operator === "typeof" && argument.type === "Identifier") this.guarded.add(argument.name);
      },
      MemberExpression: ({ object, property }) => {
        if (this.nameOf(object) === "globalThis" && property.type === "Identifier") this.guarded.add(property.name);
      },
      ExportNamedDeclaration: (node) => {
        if (node.specifiers.some(({ exported }) => nameOf(exported) === "meta"))
          this.add("warning", { node, text: META_NOT_READ });
      },
      ObjectExpression: (node) => this.checkObject(node),
      CallExpression: (node, _state, ancestors) => this.checkCall(node, ancestors),
      NewExpression: (node, _state, ancestors) => this.checkCall(node, ancestors),
    });
    for (const [name, node] of this.unknown) {
      if (this.constants.isDeclared(name) || this.guarded.has(name)) continue;
      this.add("error", { node, text: `${name} is not defined. ${MISSING_GLOBALS.get(name) ?? ""}`.trimEnd() });
    }
  }

  private add(kind: ScriptDiagnostic["kind"], ...found: StringLiteral[]): void {
    for (const { node, text } of found)
      this.diagnostics.set(`${kind}/${node.start}/${text}`, { kind, text, ...positionOf(this.code, node) });
  }

  /** A global's name, or one of its properties as `Date.now`. */
  private nameOf(node: AnyNode): string | undefined {
    if (node.type === "Identifier") return this.constants.isDeclared(node.name) ? undefined : node.name;
    const isPlain = node.type === "MemberExpression" && !node.computed && node.object.type === "Identifier";
    return isPlain && node.property.type === "Identifier"
      ? `${this.nameOf(node.object)}.${node.property.name}`
      : undefined;
  }

  private checkCall(node: CallExpression | NewExpression, ancestors: AnyNode[]): void {
    const name = this.nameOf(node.callee) ?? "";
    const [first, second] = node.arguments;
    const spelling = node.type === "NewExpression" ? `new ${name}(${first ? "…" : ""})` : `${name}()`;
    if (
      spelling === "Math.random()" ||
      spelling === "Date.now()" ||
      spelling === "Date()" ||
      spelling === "new Date()"
    ) {
      if (!isExpectedToThrow(ancestors)) this.add("error", { node, text: nondeterministic(spelling) });
    } else if (name === "phase" && second?.type.includes("Function")) {
      this.add("error", { node, text: PHASE_TAKES_NO_CALLBACK });
    } else if (name === "workflow" && first) {
      this.add("script", ...this.constants.texts(first));
      for (const property of this.constants.properties(first))
        this.add(keyOf(property) === "name" ? "script" : "scriptPath", ...this.constants.texts(property.value));
    } else if (GLOBALS.has(name) && Object.hasOwn(OPTIONS, name)) {
      const options = name === "iterate" || name === "finding" ? first : second;
      for (const property of options ? this.constants.properties(options) : [])
        this.checkOption(name as Primitive, property);
    }
  }

  private checkOption(primitive: Primitive, property: Property): void {
    const key = keyOf(property);
    const problem = key && unknownOption(primitive, key);
    if (problem) return this.add("warning", { node: property, text: problem });
    if (primitive === "agent") this.checkAgentOption(property);
    if (key === "planner" || key === "developer" || key === "qa")
      this.add("role", ...this.constants.texts(property.value));
    if (key === "agentType" && this.constants.texts(property.value).length === 0)
      this.add("note", { node: property, text: COMPUTED_ROLE });
  }

  private checkObject({ properties }: ObjectExpression): void {
    const own = properties.filter((part) => part.type === "Property");
    if (own.some((part) => AGENT_OPTION_KEYS.has(keyOf(part) ?? "")))
      for (const part of own) this.checkAgentOption(part);
  }

  private checkAgentOption(property: Property): void {
    const key = keyOf(property);
    if (key === "agentType") this.add("role", ...this.constants.texts(property.value));
    if (key === "model") this.add("model", ...this.constants.texts(property.value));
    if (key === "schema") this.checkSchema(property.value);
    if (key === "toolProfile" || key === "disallowedTools") this.add("tool", ...this.constants.items(property.value));
  }

  private checkSchema(schema: AnyNode): void {
    if (this.schemas.has(schema)) return;
    this.schemas.add(schema);
    for (const part of this.constants.properties(schema)) {
      const key = keyOf(part);
      if (key === "items") this.checkSchema(part.value);
      if (key === "properties") for (const { value } of this.constants.properties(part.value)) this.checkSchema(value);
      for (const { node, text } of key === "type" ? this.constants.texts(part.value) : []) {
        if (!JSON_TYPES.includes(text))
          this.add("error", { node, text: `A schema has no type "${text}". The types are ${JSON_TYPES.join(", ")}.` });
      }
    }
  }
}

/**
 * Whether the node is in the only statement of a `try` block, so the script expects it to throw. A `try` around a whole
 * script does not count.
 */
function isExpectedToThrow(ancestors: AnyNode[]): boolean {
  return ancestors.some(
    (node, depth) =>
      node.type === "TryStatement" && node.block === ancestors[depth + 1] && node.block.body.length === 1,
  );
}

/** Checks a script without running it, and returns the diagnostics in source order. */
export function reviewScript(source: string, file: string): ScriptDiagnostic[] {
  return [...new Review(source, file).diagnostics.values()].sort((a, b) => a.line - b.line || a.column - b.column);
}

/** Checks a file that a script imports. It may hold code that no script calls, so its errors are only warnings. */
export function reviewModule(source: string, file: string): ScriptDiagnostic[] {
  try {
    return reviewScript(source, file)
      .filter(({ text }) => !/^(module|exports|require) is not defined/.test(text))
      .map((found) => (found.kind === "error" ? { ...found, kind: "warning" } : found));
  } catch (error) {
    // The bundler has accepted the file, and it knows more syntax, such as decorators.
    if (error instanceof CompileError) return [];
    throw error;
  }
}
