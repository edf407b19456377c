import { isMcpName } from "./mcp-names.js";
import { READ_TOOLS, type ToolName, toolNamed, WRITE_TOOLS } from "./roles.js";

/** One entry of `allow`, `ask` or `deny`. */
export interface Rule {
  text: string;
  tools: readonly (ToolName | "mcp")[];
  /** A command, a path, a host or a name. Unset if the rule covers every use of its tools. */
  pattern?: string;
}

/** `Tool` or `Tool(pattern)`. */
const TOOL_RULE = /^(\w+)\s*(?:\((.*)\))?$/s;

export function splitRule(text: string): { name: string; pattern?: string } | undefined {
  const [, name, pattern] = TOOL_RULE.exec(text.trim()) ?? [];
  return name === undefined ? undefined : { name, pattern: pattern?.trim() };
}

/** Reads a rule in Claude Code's syntax, an MCP tool's name, or `web_fetch host`. Anything else is a command pattern. */
export function parseRule(text: string): Rule {
  if (isMcpName(text.trim())) return { text, tools: ["mcp"], pattern: text };
  if (/^web_?fetch\b/i.test(text.trim()) && !/^\w+(\(\*?\))?$/.test(text.trim()))
    return { text, tools: ["web_fetch"], pattern: text };
  const { name = "", pattern } = splitRule(text) ?? {};
  // `ls` and `grep` are commands, and `LS` and `Grep` are tools.
  const tool = pattern !== undefined || /^[A-Z]|_|^webfetch$/.test(name) ? toolNamed(name) : undefined;
  if (!tool) return { text, tools: ["run_command"], pattern: text };
  if (!pattern || pattern === "*") return { text, tools: tool === "edit_file" ? WRITE_TOOLS : [tool] };
  const family = [READ_TOOLS, WRITE_TOOLS].find((tools: readonly string[]) => tools.includes(tool));
  return { text, tools: family ?? [tool], pattern };
}

export function rulesFor(tool: Rule["tools"][number], texts: readonly string[] = []): Rule[] {
  return texts.map(parseRule).filter(({ tools }) => tools.includes(tool));
}
