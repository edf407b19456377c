const READ_TOOLS = ["read_file", "find_files", "search_files", "list_directory"] as const;
export const TOOL_NAMES = [...READ_TOOLS, "write_file", "edit_file", "run_command", "web_fetch", "subagent"] as const;
export type ToolName = (typeof TOOL_NAMES)[number];

export const TOOL_PROFILES: Record<string, readonly string[]> = {
  planner: READ_TOOLS,
  developer: ["*"],
  qa: [...READ_TOOLS, "run_command"],
};

export const DEFAULT_ROLE = "general";

/** Whose roles an agent may delegate to. The built-in ones are in every scope. */
export const ROLE_SCOPES = ["user", "project", "both"] as const;
export type RoleScope = (typeof ROLE_SCOPES)[number];

export interface Role {
  name: string;
  description: string;
  source: "project" | "user" | "built-in";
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
  /** Settings in the role's file that had no effect. Shown when the role is listed or first used. */
  warnings: string[];
}
