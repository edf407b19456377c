import { existsSync } from "node:fs";
import { join } from "node:path";
import { isRecord } from "../../protocol/json.js";
import type { Hook } from "../../protocol/setup/hooks.js";
import { needsTrust, type Report, reportTo, type SetupProblem } from "../../protocol/setup/problems.js";
import { nearMiss } from "../config/near-miss.js";
import { isTrusted } from "../config/trust.js";
import { projectFolders, projectRoot } from "../paths.js";
import { type ClaudeSettings, claudeHome, readJsonSettings } from "./files.js";
import { readHooks } from "./hooks.js";
import { type RuleLists, readRules } from "./permissions.js";

export const PROJECT_SETTINGS = [join(".claude", "settings.json"), join(".claude", "settings.local.json")];

export interface LoadedSettings extends ClaudeSettings {
  rules: RuleLists;
  hooks: Hook[];
}

const HONOURED = [
  "permissions",
  "hooks",
  "disableAllHooks",
  "enabledPlugins",
  "disabledMcpjsonServers",
  "claudeMdExcludes",
];

function reportOtherKeys({ values }: ClaudeSettings, report: Report): void {
  const others: string[] = [];
  for (const [key, value] of Object.entries(values)) {
    if (HONOURED.includes(key) || key === "$schema") continue;
    const meant = nearMiss(key, HONOURED) ?? (/^(deny|ask)$/i.test(key) && `permissions.${key.toLowerCase()}`);
    if (meant) report("warning", `"${key}" has no effect. Is it meant to be ${meant}?`);
    else if (key === "sandbox" && isRecord(value) && value["enabled"] === true)
      report("warning", "Its sandbox settings are not honoured. Use --sandbox strict, or [sandbox] in config.toml.");
    else others.push(key);
  }
  if (others.length > 0) report("note", `Not honoured: ${others.join(", ")}.`);
}

function load(file: ClaudeSettings, root: string, report: Report): LoadedSettings {
  reportOtherKeys(file, report);
  const hooks = readHooks(file.values["hooks"], report);
  if (hooks.length > 0 && !file.isTrusted) report("warning", needsTrust("Its hooks have"));
  return { ...file, rules: readRules(file, root, report), hooks: file.isTrusted ? hooks : [] };
}

/** The user's and the project's settings files, with the one that takes precedence last. */
export function loadClaudeSettings(cwd: string, problems: SetupProblem[]): LoadedSettings[] {
  const root = projectRoot(cwd);
  const user = claudeHome("settings.json");
  const project = projectFolders(cwd)
    .toReversed()
    .flatMap((folder) => PROJECT_SETTINGS.map((name) => join(folder, name)));
  return [...new Set([user, ...project])].filter(existsSync).map((path) => {
    const report = reportTo(problems, path);
    // A file that cannot be read may hold deny rules, so nothing runs until it is mended.
    const values = readJsonSettings(path, report, "error");
    const source = path === user ? "user" : "project";
    return load({ path, source, isTrusted: source === "user" || isTrusted(root), values }, root, report);
  });
}
