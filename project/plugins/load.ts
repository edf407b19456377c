import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { UsageError } from "../../protocol/errors.js";
import type { PluginPlace } from "../../protocol/setup/plugins.js";
import { reportTo, type SetupProblem } from "../../protocol/setup/problems.js";
import { type ClaudeSettings, claudeHome } from "../claude/files.js";
import { loadClaudeSettings } from "../claude/settings.js";
import { stepflowHome } from "../paths.js";
import { addedSources, nameOfSource, noPluginIn } from "./added.js";
import { installedPlugins } from "./installed.js";
import { type PluginParts, pluginsIn } from "./manifest.js";

export interface Plugin extends PluginParts, PluginPlace {
  /** `--plugin-dir`, `Claude Code`, or what `stepflow plugin add` was given. */
  source: string;
}

/** Where to look for a user's files. */
export interface SearchScope {
  cwd: string;
  /** The values of `--plugin-dir`. */
  pluginDirs?: readonly string[];
}

function folderName(id: string): string {
  return id.replace(/[^\w-]/g, "-");
}

function chosenByUser(parts: PluginParts, source: string): Plugin {
  return { ...parts, source, data: stepflowHome("plugin-data", folderName(parts.name)), isTrusted: true };
}

function givenPlugins({ cwd, pluginDirs = [] }: SearchScope, problems: SetupProblem[]): Plugin[] {
  return pluginDirs.flatMap((given) => {
    const folder = resolve(cwd, given);
    if (!existsSync(folder)) throw new UsageError(`There is no folder ${given}, which --plugin-dir names.`);
    const plugins = pluginsIn(folder, problems);
    if (plugins.length === 0) throw new UsageError(noPluginIn(given));
    return plugins.map((parts) => chosenByUser(parts, "--plugin-dir"));
  });
}

function addedPlugins(problems: SetupProblem[]): Plugin[] {
  return addedSources().flatMap(({ source, folder, removed = [] }) => {
    const plugins = pluginsIn(folder, problems, nameOfSource(source)).filter(({ name }) => !removed.includes(name));
    if (plugins.length === 0)
      reportTo(problems, folder)(
        "warning",
        `Its plugin is gone. Add it again, or run: stepflow plugin remove ${source}`,
      );
    return plugins.map((parts) => chosenByUser(parts, source));
  });
}

/** Of several plugins with one name, `--plugin-dir` wins over `stepflow plugin add`, and that over Claude Code's. */
export function loadPlugins(
  scope: SearchScope,
  problems: SetupProblem[] = [],
  settings: readonly ClaudeSettings[] = loadClaudeSettings(scope.cwd, []),
): Plugin[] {
  const installed = installedPlugins(scope.cwd, settings, problems).map(({ id, parts, isTrusted }) => ({
    ...parts,
    source: "Claude Code",
    data: claudeHome("plugins", "data", folderName(id)),
    isTrusted,
  }));
  const all = [...givenPlugins(scope, problems), ...addedPlugins(problems), ...installed];
  return all.filter((plugin) => {
    const winner = all.find(({ name }) => name === plugin.name) ?? plugin;
    if (winner.root !== plugin.root)
      reportTo(problems, plugin.root)("note", `It is not loaded, because ${winner.root} has the same name.`);
    return winner === plugin;
  });
}
