// What `check` says of the settings, instructions, skills and plugins.
import { basename } from "node:path";
import { SKILL_FILE } from "../../agents/skills.js";
import { MCP_FILE } from "../../project/claude/setup.js";
import { displayPath } from "../../project/paths.js";
import type { SearchScope } from "../../project/plugins/load.js";
import { plural } from "../../protocol/text.js";
import { partsText, summarizePlugins } from "../plugins.js";
import type { UserSetup } from "../user-setup.js";
import { type CheckedFile, NO_POSITION } from "./checked-file.js";

function kindOf(path: string): CheckedFile["kind"] {
  if (SKILL_FILE.test(path)) return "skill";
  if (!path.endsWith(".md")) return path.endsWith(".json") ? "settings" : "plugin";
  return /\/(commands|prompts)\//.test(path) ? "command" : "instructions";
}

/** One entry for each file that was found or has a problem. Skills and commands are left out unless `withSkills`. */
export function checkSetupFiles(
  scope: SearchScope,
  setup: UserSetup,
  { withSkills }: { withSkills: boolean },
): CheckedFile[] {
  const { claude, instructions, skills, problems } = setup;
  const files = new Map<string, CheckedFile>();
  const entry = (path: string, kind = kindOf(path), found?: string): CheckedFile => {
    const file = files.get(path) ?? { file: displayPath(scope.cwd, path), kind, problems: [] };
    if (found !== undefined) file.found = [file.found, found].filter(Boolean).join("; ");
    files.set(path, file);
    return file;
  };
  for (const { path, rules, hooks } of claude.settings) {
    const counts = [
      ...(["deny", "ask", "allow"] as const).map((list) => plural(rules[list].length, `${list} rule`)),
      plural(hooks.length, "hook"),
    ];
    entry(
      path,
      "settings",
      counts.filter((text) => !text.startsWith("0 ")).join(", ") || "no rules and no hooks in effect",
    );
  }
  for (const { name, origin } of claude.mcpServers)
    if (basename(origin) === MCP_FILE) entry(origin, "settings", `the MCP server ${name}`);
  for (const { path, onlyFor } of instructions)
    entry(
      path,
      "instructions",
      `instructions for ${onlyFor ? `agents that open ${onlyFor.globs.join(", ")}` : "every agent"}`,
    );
  for (const plugin of summarizePlugins(scope, setup))
    entry(plugin.path, "plugin", `the plugin ${plugin.name}, with ${partsText(plugin)}`);
  for (const { path, isCommand } of skills) entry(path, isCommand ? "command" : "skill");
  for (const { path, ...problem } of problems) entry(path).problems.push({ ...problem, ...NO_POSITION });
  return [...files.values()].filter(({ kind }) => withSkills || (kind !== "skill" && kind !== "command"));
}
