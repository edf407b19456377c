// Gathers the rules, hooks and MCP servers of Claude Code's settings, .mcp.json and the plugins.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isRecord } from "../../protocol/json.js";
import type { Hook } from "../../protocol/setup/hooks.js";
import { pluginVariables } from "../../protocol/setup/plugins.js";
import { needsTrust, reportTo, type SetupProblem } from "../../protocol/setup/problems.js";
import type { Config } from "../config/config.js";
import type { McpServerSettings } from "../config/programs.js";
import { isTrusted } from "../config/trust.js";
import { projectFolders, projectRoot } from "../paths.js";
import { loadPlugins, type Plugin, type SearchScope } from "../plugins/load.js";
import { readJsonSettings, textsOf } from "./files.js";
import { readHooks } from "./hooks.js";
import { readMcpServers } from "./mcp-servers.js";
import { type LoadedSettings, loadClaudeSettings } from "./settings.js";

export const MCP_FILE = ".mcp.json";

export interface ClaudeSetup {
  settings: LoadedSettings[];
  plugins: Plugin[];
  hooks: Hook[];
  /** The settings have `disableAllHooks`, which covers roles' hooks too. */
  areHooksOff: boolean;
  /** `origin` is a .mcp.json, or a plugin's folder. */
  mcpServers: { name: string; settings: McpServerSettings; origin: string }[];
  problems: SetupProblem[];
}

function hooksOf(plugin: Plugin, problems: SetupProblem[]): Hook[] {
  return plugin.hooks.flatMap(({ path, values }) => {
    const { hooks, description: _description, $schema: _schema, ...bare } = values;
    return readHooks(hooks ?? bare, reportTo(problems, path)).map((hook) => ({ ...hook, plugin: plugin.name }));
  });
}

function serversOf(plugin: Plugin, root: string, problems: SetupProblem[]): ClaudeSetup["mcpServers"] {
  const variables = { CLAUDE_PROJECT_DIR: root, ...pluginVariables(plugin) };
  return plugin.mcpServers
    .flatMap(({ path, values }) => readMcpServers(values, variables, reportTo(problems, path)))
    .map(([name, settings]) => ({ name: `plugin_${plugin.name}_${name}`, settings, origin: plugin.root }));
}

function projectServers(cwd: string, files: LoadedSettings[], problems: SetupProblem[]): ClaudeSetup["mcpServers"] {
  const root = projectRoot(cwd);
  const disabled = files.flatMap(({ values }) => textsOf(values["disabledMcpjsonServers"]));
  const paths = projectFolders(cwd).map((folder) => join(folder, MCP_FILE));
  return paths.filter(existsSync).flatMap((origin) => {
    const report = reportTo(problems, origin);
    const values = readJsonSettings(origin, report);
    const given = isRecord(values["mcpServers"]) ? values["mcpServers"] : values;
    const enabled = Object.entries(given).filter(([name]) => !disabled.includes(name));
    if (isTrusted(root))
      return readMcpServers(Object.fromEntries(enabled), { CLAUDE_PROJECT_DIR: root }, report).map(
        ([name, settings]) => ({ name, settings, origin }),
      );
    if (enabled.length > 0) report("warning", needsTrust("Its MCP servers have"));
    return [];
  });
}

export function loadClaudeSetup(scope: SearchScope): ClaudeSetup {
  const problems: SetupProblem[] = [];
  const settings = loadClaudeSettings(scope.cwd, problems);
  const plugins = loadPlugins(scope, problems, settings);
  const trusted = plugins.filter((plugin) => plugin.isTrusted);
  for (const { root, hooks, mcpServers } of plugins.filter((plugin) => !plugin.isTrusted)) {
    if (hooks.length + mcpServers.length > 0)
      reportTo(problems, root)("warning", needsTrust("Only the project enables it, so its hooks and MCP servers have"));
  }
  // Turning off hooks can turn off a guard, so it takes trust.
  const switches = settings.flatMap(({ isTrusted: mayDecide, values }) =>
    mayDecide ? (values["disableAllHooks"] ?? []) : [],
  );
  const areHooksOff = switches.at(-1) === true;
  const hooks = [...settings.flatMap((file) => file.hooks), ...trusted.flatMap((plugin) => hooksOf(plugin, problems))];
  const mcpServers = [
    ...projectServers(scope.cwd, settings, problems),
    ...trusted.flatMap((plugin) => serversOf(plugin, projectRoot(scope.cwd), problems)),
  ];
  return { settings, plugins, hooks: areHooksOff ? [] : hooks, areHooksOff, mcpServers, problems };
}

/** The MCP servers that are enabled, by name. config.toml wins over .mcp.json. */
export function mcpServersOf(config: Config, { mcpServers }: ClaudeSetup): Map<string, McpServerSettings> {
  const listed = mcpServers.toReversed().map(({ name, settings }) => [name, settings] as const);
  const all = new Map([...listed, ...Object.entries(config.mcp_servers)]);
  return new Map([...all].filter(([, { enabled }]) => enabled));
}
