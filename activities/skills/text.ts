// A skill's text, as an agent is given it.
import { basename, dirname } from "node:path";
import { INLINE_COMMAND, readSkillFile } from "../../agents/skills.js";
import { textsOf } from "../../project/claude/files.js";
import { displayPath } from "../../project/paths.js";
import { listFolder } from "../../project/system/files.js";
import { messageOf } from "../../protocol/errors.js";
import { pluginVariables, withVariables } from "../../protocol/setup/plugins.js";
import { findSkill, type Skill } from "../../protocol/setup/skills.js";
import { someOf } from "../../protocol/text.js";
import type { Agent } from "../agent/driver.js";
import { pluginOf } from "../run-context.js";
import type { TaskContext } from "../tasks/context.js";

/** Fills in `$ARGUMENTS`, `$ARGUMENTS[0]`, `$0` and the `names` of the arguments. Arguments with no place are appended. */
export function withArguments(body: string, args: string, names: string[]): string {
  const words = [...args.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
  let isUsed = false;
  const text = body.replace(
    /(\\?)\$(?:ARGUMENTS\[(\d+)\]|(\d+)(?!\w)|([A-Za-z_]\w*))/g,
    (reference, escape: string, ...parts: (string | undefined)[]) => {
      const [indexed, numbered, name] = parts;
      if (name !== undefined && name !== "ARGUMENTS" && !names.includes(name)) return reference;
      if (escape) return reference.slice(1);
      const value =
        name === "ARGUMENTS"
          ? args
          : name === undefined
            ? words[Number(indexed ?? numbered)]
            : (words[names.indexOf(name)] ?? "");
      isUsed ||= value !== undefined;
      return value ?? reference;
    },
  );
  return isUsed || args === "" ? text : `${text}\n\nARGUMENTS: ${args}`;
}

export async function skillText({ run, workspace }: TaskContext, skill: Skill, args = ""): Promise<string> {
  const { body, fields, warning } = readSkillFile(skill.path);
  if (warning) await run.writer.warn(`${skill.path}: ${warning}`);
  const folder = dirname(skill.path);
  const variables = {
    ...pluginVariables(pluginOf(run, skill)),
    CLAUDE_SKILL_DIR: folder,
    CLAUDE_PROJECT_DIR: run.folder.projectRoot,
    CLAUDE_SESSION_ID: run.folder.runId,
  };
  // The agent runs these itself, so that the permissions, the hooks and the sandbox apply as to any command.
  const withCommands = body.replace(
    INLINE_COMMAND,
    (_whole, inline?: string, block?: string) => `[Run this first, and use its output here: \`${inline ?? block}\`]`,
  );
  const names = textsOf(fields.get("arguments")).flatMap((list) => list.split(/[\s,]+/));
  const files = skill.isCommand ? [] : listFolder(folder).filter((name) => name !== basename(skill.path));
  const place = `Its paths are relative to its folder, ${displayPath(workspace.cwd, folder)}, which also holds ${someOf(files, 30)}.`;
  const text = withArguments(withVariables(withCommands, variables), args.trim(), names);
  return [`# The skill ${skill.name}`, files.length > 0 && place, text].filter(Boolean).join("\n\n");
}

/** The texts of the skills that the role lists under `skills`. */
export async function preloadedSkills(context: Omit<Agent, "rules" | "system">): Promise<string[]> {
  const { run, role } = context;
  const skills = run.setup.skills ?? [];
  const texts: string[] = [];
  for (const name of role.skills ?? []) {
    try {
      const skill = findSkill(skills, `${role.plugin}:${name}`) ?? findSkill(skills, name);
      if (!skill) throw new Error("There is none of that name. `stepflow skills` lists them.");
      if (skill.onlyBy === "user") throw new Error("It has disable-model-invocation.");
      texts.push(await skillText(context, skill));
    } catch (error) {
      await run.writer.warn(`${role.path}: the skill "${name}" is not preloaded. ${messageOf(error)}`);
    }
  }
  return texts;
}
