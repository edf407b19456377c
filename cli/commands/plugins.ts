import { addPlugin, listPlugins, partsText, removePlugin } from "../../client/plugins.js";
import { headline } from "../../protocol/text.js";
import type { JsonFlag } from "../outcome.js";
import { print, printJson, say, showWarnings } from "../terminal.js";
import { table } from "../views/table.js";

export function list({ json }: JsonFlag): void {
  const { plugins, warnings } = listPlugins({ cwd: process.cwd() });
  showWarnings(warnings);
  const rows = plugins.map((plugin) => [headline(plugin.name, 80), headline(plugin.source, 200), partsText(plugin)]);
  if (json) printJson(plugins);
  else if (rows.length > 0) print(...table([["PLUGIN", "SOURCE", "HAS"], ...rows]));
  else say("There are no plugins. To add one: stepflow plugin add <folder or git URL>");
}

export async function add(source: string): Promise<void> {
  const plugins = await addPlugin(process.cwd(), source);
  say(...plugins.map((plugin) => `Added ${headline(plugin.name, 80)}: ${partsText(plugin)}.`));
  if (plugins.some(({ parts }) => parts.hooks + parts.mcpServers > 0))
    say("Hooks and MCP servers are programs, which will run outside the sandbox in all of your projects.");
}

export async function remove(name: string): Promise<void> {
  await removePlugin(process.cwd(), name);
  say(`Removed ${name}.`);
}
