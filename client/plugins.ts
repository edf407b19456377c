import { loadRoles } from "../agents/roles.js";
import { loadSkills } from "../agents/skills.js";
import { loadClaudeSetup } from "../project/claude/setup.js";
import { addPlugins, removePlugins } from "../project/plugins/added.js";
import { loadPlugins, type Plugin, type SearchScope } from "../project/plugins/load.js";
import { savedFiles } from "../project/scripts/saved.js";
import { UsageError } from "../protocol/errors.js";
import { plural } from "../protocol/text.js";
import { requirePerson } from "./person.js";
import { problemTexts, type UserSetup } from "./user-setup.js";

export interface PluginSummary extends Pick<Plugin, "name" | "description" | "source"> {
  path: string;
  /** How many of each part load. */
  parts: Record<"workflows" | "roles" | "skills" | "commands" | "hooks" | "mcpServers", number>;
}

export function summarizePlugins(
  scope: SearchScope,
  { claude, roles, skills }: Pick<UserSetup, "claude" | "roles" | "skills">,
): PluginSummary[] {
  const { plugins, hooks, mcpServers } = claude;
  const scripts = savedFiles(scope);
  return plugins.map(({ name, description, source, root }) => {
    const count = (parts: { plugin?: string }[]): number => parts.filter(({ plugin }) => plugin === name).length;
    const parts = {
      workflows: scripts.find(({ prefix }) => prefix === `${name}:`)?.files.length ?? 0,
      roles: count(roles),
      skills: count(skills.filter(({ isCommand }) => !isCommand)),
      commands: count(skills.filter(({ isCommand }) => isCommand)),
      hooks: count(hooks),
      mcpServers: mcpServers.filter((server) => server.origin === root && server.name.startsWith(`plugin_${name}_`))
        .length,
    };
    return { name, description, source, path: root, parts };
  });
}

export function listPlugins(scope: SearchScope): { plugins: PluginSummary[]; warnings: string[] } {
  const claude = loadClaudeSetup(scope);
  const parts = {
    claude,
    roles: loadRoles(scope.cwd, claude.plugins).roles,
    skills: loadSkills(scope.cwd, claude.plugins, []),
  };
  return { plugins: summarizePlugins(scope, parts), warnings: problemTexts(claude.problems) };
}

export function partsText({ parts }: PluginSummary): string {
  const nouns = Object.entries(parts).map(
    ([key, count]) => count > 0 && plural(count, key === "mcpServers" ? "MCP server" : key.slice(0, -1)),
  );
  return nouns.filter(Boolean).join(", ") || "nothing that stepflow uses";
}

/** Adds the plugins of a folder or a git URL for all of the user's projects. */
export async function addPlugin(cwd: string, source: string): Promise<PluginSummary[]> {
  requirePerson("add a plugin");
  const names = await addPlugins(cwd, source);
  return listPlugins({ cwd }).plugins.filter(({ name }) => names.includes(name));
}

export async function removePlugin(cwd: string, name: string): Promise<void> {
  requirePerson("remove a plugin");
  if (await removePlugins(cwd, name)) return;
  throw new UsageError(
    loadPlugins({ cwd }).some((plugin) => plugin.name === name)
      ? `Claude Code has installed ${name}. Disable it there, or under enabledPlugins in its settings.`
      : `No plugin "${name}" was added. \`stepflow plugin list\` shows those that were.`,
  );
}
