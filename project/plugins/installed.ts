// The plugins that Claude Code has installed and enabled.
import { existsSync } from "node:fs";
import { isRecord } from "../../protocol/json.js";
import { reportTo, type SetupProblem } from "../../protocol/setup/problems.js";
import { type ClaudeSettings, claudeHome, readJsonSettings, textsOf } from "../claude/files.js";
import { isInside } from "../paths.js";
import { marketplaceEntries, type PluginParts, readPlugin } from "./manifest.js";

/** By id, as `name@marketplace`: the files that enable the plugin, unless a later one disables it. */
function enabledBy(settings: readonly ClaudeSettings[]): Map<string, ClaudeSettings[]> {
  const enabled = new Map<string, ClaudeSettings[]>();
  for (const file of settings) {
    const { enabledPlugins: listed } = file.values;
    for (const [id, isOn] of Object.entries(isRecord(listed) ? listed : {})) {
      if (isOn && isOn !== "false") enabled.set(id, [...(enabled.get(id) ?? []), file]);
      else enabled.delete(id);
    }
  }
  return enabled;
}

/** Prefers a copy that was installed for this project. Older versions of Claude Code keep one copy, and no list. */
function installPathOf(installs: unknown, cwd: string): string | undefined {
  const isOwn = ({ projectPath }: Record<string, unknown>): boolean =>
    textsOf(projectPath).some((path) => isInside(path, cwd));
  const copies = [installs].flat().filter(isRecord);
  return [...copies.filter(isOwn), ...copies].flatMap(({ installPath }) => textsOf(installPath)).find(existsSync);
}

export function installedPlugins(
  cwd: string,
  settings: readonly ClaudeSettings[],
  problems: SetupProblem[],
): { id: string; parts: PluginParts; isTrusted: boolean }[] {
  const enabled = enabledBy(settings);
  if (enabled.size === 0) return [];
  const registry = claudeHome("plugins", "installed_plugins.json");
  const { plugins } = readJsonSettings(registry, reportTo(problems, registry));
  return [...enabled].flatMap(([id, files]) => {
    const root = isRecord(plugins) ? installPathOf(plugins[id], cwd) : undefined;
    if (root === undefined) {
      const advice = "Install it in Claude Code, or use `stepflow plugin add`.";
      reportTo(problems, files[0]?.path ?? registry)(
        "warning",
        `The plugin ${id} is enabled, but not installed. ${advice}`,
      );
      return [];
    }
    const [name, marketplace = ""] = id.split("@");
    const entry = marketplaceEntries(claudeHome("plugins", "marketplaces", marketplace), []).find(
      (one) => one["name"] === name,
    );
    return [
      { id, parts: readPlugin(root, problems, { ...entry, name }), isTrusted: files.some((file) => file.isTrusted) },
    ];
  });
}
