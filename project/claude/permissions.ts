import { dirname, resolve } from "node:path";
import { isRecord } from "../../protocol/json.js";
import { isMcpName } from "../../protocol/setup/mcp-names.js";
import { needsTrust, type Report } from "../../protocol/setup/problems.js";
import { CLAUDE_TOOL_NAMES, toolNamed } from "../../protocol/setup/roles.js";
import { parseRule, splitRule } from "../../protocol/setup/rules.js";
import { escapeRegExp } from "../../protocol/text.js";
import { nearMiss } from "../config/near-miss.js";
import { isAbsentTool, ruleProblem } from "../config/rules.js";
import { type ClaudeSettings, textsOf } from "./files.js";

export type RuleLists = Record<"allow" | "ask" | "deny", string[]>;

const KEYS = ["deny", "ask", "allow", "additionalDirectories"];

/** The rules that mean the same in stepflow's config. There, unlike here, a text that names no tool is a command. */
function translate(text: string, { path, source }: ClaudeSettings): string[] {
  if (isMcpName(text)) return [text];
  if (/^\w*\*[\w*]*$/.test(text)) {
    const glob = new RegExp(`^${text.split("*").map(escapeRegExp).join(".*")}$`);
    return [...Object.values(CLAUDE_TOOL_NAMES), "mcp__*"].filter((name) => glob.test(name));
  }
  const { name = "", pattern = "*" } = splitRule(text) ?? {};
  if (!toolNamed(name)) return [];
  const isPath = parseRule(text).tools.some((tool) => tool.endsWith("_file"));
  // One leading slash stands for the project's root, or in the user's settings for their folder.
  if (isPath && source === "user" && /^\/(?!\/)/.test(pattern)) return [`${name}(/${dirname(path)}${pattern})`];
  return [pattern === "*" && /^[a-z]/.test(text) ? `${name}(*)` : text];
}

function restrictions(key: string, value: unknown, file: ClaudeSettings, report: Report): string[] {
  const texts = textsOf(value).map((text) => text.trim());
  if (texts.length !== [value].flat().length)
    report("warning", `permissions.${key} must be a list of rules in quotes.`);
  return texts.flatMap((text) => {
    const rules = translate(text, file);
    const isCommand = rules.length === 0 && !isAbsentTool(text);
    const problem = ruleProblem(text) ?? (isCommand && `names no tool. For a command, write Bash(${text}).`);
    if (problem) report("warning", `The rule "${text}" ${problem}`);
    return rules;
  });
}

function grants(permissions: Record<string, unknown>, file: ClaudeSettings, root: string): string[] {
  // Claude Code takes a wildcard in an allowed tool's name only after an MCP server's name.
  const named = textsOf(permissions["allow"]).filter(
    (text) => !/^(\w*|mcp__[^_]*)\*/.test(text) || /^mcp__.+__/.test(text),
  );
  const folders = textsOf(permissions["additionalDirectories"]).map((folder) =>
    folder.startsWith("~") ? folder.replace(/\/$/, "") : `/${resolve(root, folder)}`,
  );
  return [
    ...named.flatMap((text) => translate(text.trim(), file)),
    ...folders.flatMap((folder) => [`Read(${folder}/**)`, `Edit(${folder}/**)`]),
  ];
}

/** The rules of one settings file. Those that grant something are left out unless the file is trusted. */
export function readRules(file: ClaudeSettings, root: string, report: Report): RuleLists {
  const given = file.values["permissions"] ?? {};
  const lists: RuleLists = { allow: [], ask: [], deny: [] };
  if (!isRecord(given)) {
    report("warning", 'permissions has no effect. Write it as { "deny": [...], "ask": [...], "allow": [...] }.');
    return lists;
  }
  for (const [key, value] of Object.entries(given)) {
    const meant = KEYS.includes(key) ? key : nearMiss(key, [...KEYS, "denied"])?.replace("denied", "deny");
    if (meant === "deny" || meant === "ask") {
      if (meant !== key) report("warning", `permissions.${key} is taken for permissions.${meant}. Correct it.`);
      lists[meant].push(...restrictions(key, value, file, report));
    } else if (key === "defaultMode") {
      report(value === "plan" ? "warning" : "note", "permissions.defaultMode is not honoured. Use --permissions.");
    } else if (meant !== key) {
      report("warning", `permissions.${key} is not honoured.`);
    }
  }
  const allow = grants(given, file, root);
  if (file.isTrusted) lists.allow = allow;
  else if (allow.length > 0) report("warning", needsTrust("Its allow rules have"));
  return lists;
}
