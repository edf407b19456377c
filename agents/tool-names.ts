import { nearMiss } from "../project/config/near-miss.js";
import { isAbsentTool } from "../project/config/rules.js";
import { EVERY_MCP_TOOL, fitsMcpPattern, isMcpName, mcpName, sharedMcpPatterns } from "../protocol/setup/mcp-names.js";
import { CLAUDE_TOOL_NAMES, type Role, TOOL_NAMES, type ToolName, toolNamed } from "../protocol/setup/roles.js";
import type { Confinement } from "../protocol/work/calls.js";

/** A tool's name, optionally with a limiting pattern in parentheses: `Read`, `Bash(git log:*)`. */
const ENTRY = /([^\s,;，、()"'`“”‘’[\]]+)(?:\(((?:[^()]|\([^()]*\))*)\))?/g;

interface ToolList {
  /** Tools that are named without a limit. */
  unrestricted: Set<ToolName>;
  /** The patterns of `Bash(pattern)` entries. */
  commands: string[];
  /** Other tools that are named with a limit, which stepflow cannot enforce. */
  limited: Map<string, ToolName>;
  mcp: string[];
  unknown: Set<string>;
  /** Every tool that an entry names, in order. */
  named: Set<ToolName>;
}

function readToolList(entries: readonly string[]): ToolList {
  const list: ToolList = {
    unrestricted: new Set(),
    commands: [],
    limited: new Map(),
    mcp: [],
    unknown: new Set(),
    named: new Set(),
  };
  for (const [entry, name = "", limit = "*"] of entries.join(",").matchAll(ENTRY)) {
    const isAll = /^(\*|all|inherit)$/i.test(name);
    const tools = isAll ? TOOL_NAMES : [toolNamed(name) ?? []].flat();
    if (isAll || isMcpName(name)) list.mcp.push(isAll ? EVERY_MCP_TOOL : name);
    else if (tools.length === 0) list.unknown.add(entry);
    for (const tool of tools) {
      list.named.add(tool);
      if (/^\*{0,2}$/.test(limit)) list.unrestricted.add(tool);
      else if (tool === "run_command") list.commands.push(...limit.split(/(?<=\*)\s*,/).map((part) => part.trim()));
      else list.limited.set(entry, tool);
    }
  }
  return list;
}

function toolMeantBy(entry: string): ToolName | undefined {
  return toolNamed(nearMiss(entry.replace(/\(.*/, ""), [...Object.values(CLAUDE_TOOL_NAMES), ...TOOL_NAMES]) ?? "");
}

export type ToolGrant = Pick<
  Role,
  "tools" | "onlyCommands" | "deniedCommands" | "mcpTools" | "deniedMcpTools" | "warnings"
>;

/**
 * What a list of tools grants. It accepts stepflow's names and Claude Code's. An entry that is unknown or cannot be
 * enforced grants nothing.
 */
export function resolveTools(allowed: readonly string[] = ["*"], disallowed: readonly string[] = []): ToolGrant {
  const [wanted = "", ...excepted] = allowed
    .join(",")
    .replace(/^all tools\b/i, "all")
    .split(/\sexcept\s/i);
  const [allow, deny] = [readToolList([wanted]), readToolList([...disallowed, ...excepted])];
  const unknown = [...deny.unknown].filter((entry) => !isAbsentTool(entry));
  const misspelt = new Map(unknown.map((entry) => [entry, toolMeantBy(entry)]));
  const removed = new Set([...deny.unrestricted, ...deny.limited.values(), ...misspelt.values()]);
  const isGranted = (tool: ToolName): boolean =>
    !removed.has(tool) && (allow.unrestricted.has(tool) || (tool === "run_command" && allow.commands.length > 0));
  return {
    tools: [...allow.named].filter(isGranted),
    onlyCommands: allow.unrestricted.has("run_command") || allow.commands.length === 0 ? undefined : allow.commands,
    deniedCommands: deny.commands.length === 0 ? undefined : deny.commands,
    mcpTools: allow.mcp.length === 0 ? undefined : allow.mcp,
    deniedMcpTools: deny.mcp.length === 0 ? undefined : deny.mcp,
    warnings: [
      ...[...allow.unknown].map((entry) => `unknown tool "${entry}" grants nothing.`),
      ...[...allow.limited.keys()].map((entry) => `"${entry}" grants nothing: only Bash takes a pattern.`),
      ...[...deny.limited].map(([entry, tool]) => `"${entry}" removes all of ${tool}: only Bash takes a pattern.`),
      ...[...misspelt].map(
        ([entry, tool]) => `unknown tool "${entry}" ${tool ? `is taken for ${tool}` : "removes nothing"}.`,
      ),
    ],
  };
}

/**
 * Applies an `agent()` call's tool options, which can only remove: the agent gets the tools that both the call and the
 * role allow.
 */
export function restrictRole(role: Role, { tools, disallowedTools }: Confinement): Role {
  if (!tools && !disallowedTools) return role;
  const grant = resolveTools(tools, disallowedTools);
  // Patterns cannot be intersected in general, so only those that appear in both lists are kept.
  const onlyCommands =
    grant.onlyCommands?.filter((pattern) => role.onlyCommands?.includes(pattern) ?? true) ?? role.onlyCommands;
  return {
    ...role,
    tools: role.tools.filter((tool) => grant.tools.includes(tool)),
    onlyCommands,
    deniedCommands: [...(role.deniedCommands ?? []), ...(grant.deniedCommands ?? [])],
    mcpTools: sharedMcpPatterns(role.mcpTools, grant.mcpTools),
    deniedMcpTools: [...(role.deniedMcpTools ?? []), ...(grant.deniedMcpTools ?? [])],
    warnings: [...role.warnings, ...grant.warnings.map((warning) => `agent(): ${warning}`)],
  };
}

export function grantsMcpTool({ mcpTools = [], deniedMcpTools = [] }: ToolGrant, name: string): boolean {
  const fits = (pattern: string): boolean => fitsMcpPattern(pattern, name);
  return mcpTools.some(fits) && !deniedMcpTools.some(fits);
}

/** Limits the grant to these MCP servers, and adds a warning for each entry that names another server. */
export function withMcpServers<T extends ToolGrant & { path?: string }>(grant: T, servers: readonly string[] = []): T {
  const offered = servers.map((server) => mcpName(server));
  const unserved = (grant.mcpTools ?? []).filter(
    (pattern) => pattern !== EVERY_MCP_TOOL && sharedMcpPatterns([pattern], offered).length === 0,
  );
  const origin = grant.path ? `${grant.path}: ` : "";
  return {
    ...grant,
    mcpTools: sharedMcpPatterns(grant.mcpTools, offered).filter((pattern) => grantsMcpTool(grant, pattern)),
    warnings: [
      ...grant.warnings,
      ...unserved.map(
        (entry) =>
          `${origin}"${entry}" grants nothing: its server is not under [mcp_servers] in config.toml, in .mcp.json or in a plugin.`,
      ),
    ],
  };
}
