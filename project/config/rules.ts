import { CLAUDE_TOOL_NAMES, toolNamed } from "../../protocol/setup/roles.js";
import { parseRule, splitRule } from "../../protocol/setup/rules.js";
import { nearMiss } from "./near-miss.js";

/** Tools that Claude Code has and stepflow lacks. No agent can call them, so a rule that denies one holds. */
const ABSENT_TOOL =
  /^(Notebook|Todo|Task.|Cron|Enter|Exit|Ask|PowerShell|Cd$|LSP|Monitor|Kill|BashOutput|SlashCommand)/;
/** Claude Code can match a call by a parameter, as in `Agent(model:opus)`. */
const PARAMETER =
  /^(model|isolation|run_in_background|timeout|command|file_path|url|subagent_type|dangerously\w+)\s*:(?!\*$)/;

export function isAbsentTool(name: string): boolean {
  return ABSENT_TOOL.test(name);
}

/** Why a rule under `deny` or `ask` will not do what it seems to say, if that is so. */
export function ruleProblem(text: string): string | undefined {
  const { tools, pattern } = parseRule(text);
  if (/[“”‘’（）]/.test(text))
    return "has typographic quotes or brackets, which match only themselves. Use plain ones.";
  if (pattern !== text && PARAMETER.test(pattern ?? ""))
    return "matches a call by a parameter, which stepflow does not do.";
  if (tools.includes("read_file") && /(^|\/)node_modules\b/.test(pattern ?? ""))
    return "holds for the file tools only, since commands need node_modules.";
  if (pattern !== text || !tools.includes("run_command") || isAbsentTool(text)) return undefined;
  const name = /^\s*(\w+)\(/.exec(text)?.[1] ?? /^[A-Z]\w+$/.exec(text)?.[0];
  if (name === undefined) return undefined;
  if (toolNamed(name) && !splitRule(text)) return "lacks its closing bracket, so it matches nothing.";
  const meant = nearMiss(name, Object.values(CLAUDE_TOOL_NAMES));
  return `names no tool, so it matches nothing.${meant ? ` Is it meant to be ${meant}?` : ""}`;
}
