import type { Hook } from "./hooks.js";

export const READ_TOOLS = ["read_file", "find_files", "search_files", "list_directory"] as const;
export const WRITE_TOOLS = ["write_file", "edit_file"] as const;
export const TOOL_NAMES = [
  ...READ_TOOLS,
  ...WRITE_TOOLS,
  "run_command",
  "web_fetch",
  "web_search",
  "skill",
  "subagent",
] as const;
export type ToolName = (typeof TOOL_NAMES)[number];

export const CLAUDE_TOOL_NAMES: Record<ToolName, string> = {
  read_file: "Read",
  find_files: "Glob",
  search_files: "Grep",
  list_directory: "LS",
  write_file: "Write",
  edit_file: "Edit",
  run_command: "Bash",
  web_fetch: "WebFetch",
  web_search: "WebSearch",
  skill: "Skill",
  subagent: "Agent",
};

const TOOLS_BY_NAME = new Map<string, ToolName>([
  ...TOOL_NAMES.flatMap((tool) => [tool, CLAUDE_TOOL_NAMES[tool].toLowerCase()].map((name) => [name, tool] as const)),
  ["multiedit", "edit_file"],
  ["task", "subagent"],
  ["search_web", "web_search"],
]);

/** The tool that stepflow, Claude Code or Step Code calls by this name, in any letter case. */
export function toolNamed(name: string): ToolName | undefined {
  return TOOLS_BY_NAME.get(name.toLowerCase());
}

export const TOOL_PROFILES: Record<string, readonly string[]> = {
  planner: READ_TOOLS,
  developer: ["*"],
  qa: [...READ_TOOLS, "run_command"],
};

export const DEFAULT_ROLE = "general";

/** Whose roles an agent may delegate to. The built-in ones are in every scope, and plugins' count as the user's. */
export const ROLE_SCOPES = ["user", "project", "both"] as const;
export type RoleScope = (typeof ROLE_SCOPES)[number];

/** Holds the token that callers of `stepflow a2a serve` must send. */
export const A2A_TOKEN_VARIABLE = "STEPFLOW_A2A_TOKEN";

/** An agent that stepflow reaches over A2A. */
export interface RemoteAgent {
  /** Its base address, its JSON-RPC address or its card's. */
  endpoint: string;
  /** The variable that holds its bearer token. */
  tokenEnv?: string;
  skill?: string;
  /** Why it must not be contacted, such as a lack of trust. */
  refusal?: string;
}

/** What stands for a remote agent where a model's or a provider's name would. */
export function remoteName({ endpoint }: RemoteAgent): string {
  return `a2a/${endpoint.replace(/^https?:\/\/|\/$/g, "")}`;
}

export interface Role {
  name: string;
  description: string;
  source: "project" | "user" | "plugin" | "built-in";
  /** The name of the plugin that it comes from. */
  plugin?: string;
  path: string;
  prompt: string;
  tools: ToolName[];
  /** When set, `run_command` runs only commands that match one of these patterns. */
  onlyCommands?: string[];
  /** Command patterns that the role may never run. */
  deniedCommands?: string[];
  /** Patterns of the MCP tools that the role has. `deniedMcpTools` holds the exceptions. */
  mcpTools?: string[];
  deniedMcpTools?: string[];
  model?: string;
  effort?: string;
  maxTurns?: number;
  /** In a script, each agent of this role gets a worktree of its own. */
  isolated?: true;
  /** Its list of tools names `web_search`, as opposed to having every tool. */
  namesSearch?: boolean;
  /** It has `permissionMode: plan`. */
  isPlanOnly?: true;
  /** The names of the skills whose text is in its system prompt. */
  skills?: string[];
  hooks?: Hook[];
  /** Set if a remote agent does the role's work. The role then has no tools. */
  remote?: RemoteAgent;
  /** Settings in the role's file that had no effect. Shown when the role is listed or first used. */
  warnings: string[];
}

/**
 * Whether the role's commands may not change the project's files: it can read files, but not edit them. A role that is
 * limited to named commands may do what those do.
 */
export function onlyReads({ tools, onlyCommands, isPlanOnly }: Role): boolean {
  const has = (some: readonly ToolName[]): boolean => some.some((tool) => tools.includes(tool));
  return isPlanOnly === true || (has(READ_TOOLS) && !has(WRITE_TOOLS) && !onlyCommands);
}
