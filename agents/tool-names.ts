import { type Role, TOOL_NAMES, type ToolName } from "../protocol/setup/roles.js";

const TOOLS_BY_NAME = new Map<string, ToolName>([
  ...TOOL_NAMES.map((name) => [name, name] as const),
  ["read", "read_file"],
  ["write", "write_file"],
  ["edit", "edit_file"],
  ["multiedit", "edit_file"],
  ["bash", "run_command"],
  ["grep", "search_files"],
  ["glob", "find_files"],
  ["ls", "list_directory"],
  ["task", "subagent"],
  ["agent", "subagent"],
]);

/** A name, with what it is limited to in brackets: `Read`, `Bash(git log:*)`. */
const ENTRY = /([^\s,()"'[\]]+)(?:\(((?:[^()]|\([^()]*\))*)\))?/g;

interface ToolList {
  /** Tools that are named without a limit. */
  whole: Set<ToolName>;
  /** The patterns of `Bash(pattern)` entries. */
  commands: string[];
  /** Other tools that are named with a limit, which stepflow cannot enforce. */
  limited: Map<string, ToolName>;
  unknown: Set<string>;
  /** Every tool that an entry names, in order. */
  named: Set<ToolName>;
}

function readToolList(entries: readonly string[]): ToolList {
  const list: ToolList = { whole: new Set(), commands: [], limited: new Map(), unknown: new Set(), named: new Set() };
  for (const [entry, name = "", limit = "*"] of entries.join(",").matchAll(ENTRY)) {
    const tools = /^(\*|all|inherit)$/i.test(name) ? TOOL_NAMES : [TOOLS_BY_NAME.get(name.toLowerCase()) ?? []].flat();
    if (tools.length === 0) list.unknown.add(entry);
    for (const tool of tools) {
      list.named.add(tool);
      if (/^\*{0,2}$/.test(limit)) list.whole.add(tool);
      else if (tool === "run_command") list.commands.push(...limit.split(/(?<=\*)\s*,/).map((part) => part.trim()));
      else list.limited.set(entry, tool);
    }
  }
  return list;
}

export type ToolGrant = Pick<Role, "tools" | "onlyCommands" | "deniedCommands" | "warnings">;

/** What a list of tools grants, in our names or another tool's. Whatever is in doubt grants nothing. */
export function resolveTools(allowed: readonly string[] = ["*"], disallowed: readonly string[] = []): ToolGrant {
  const [wanted = "", ...excepted] = allowed
    .join(",")
    .replace(/^all tools\b/i, "all")
    .split(/\sexcept\s/i);
  const [allow, deny] = [readToolList([wanted]), readToolList([...disallowed, ...excepted])];
  const removed = new Set([...deny.whole, ...deny.limited.values()]);
  const isGranted = (tool: ToolName): boolean =>
    !removed.has(tool) && (allow.whole.has(tool) || (tool === "run_command" && allow.commands.length > 0));
  return {
    tools: [...allow.named].filter(isGranted),
    onlyCommands: allow.whole.has("run_command") || allow.commands.length === 0 ? undefined : allow.commands,
    deniedCommands: deny.commands.length === 0 ? undefined : deny.commands,
    warnings: [
      ...[...allow.unknown].map((entry) => `unknown tool "${entry}" grants nothing.`),
      ...[...allow.limited.keys()].map((entry) => `"${entry}" grants nothing: only Bash takes a pattern.`),
      ...[...deny.limited].map(([entry, tool]) => `"${entry}" removes all of ${tool}: only Bash takes a pattern.`),
    ],
  };
}
