import * as z from "zod";
import type { Setup } from "../../protocol/runs/run.js";
import { findSkill, type Skill } from "../../protocol/setup/skills.js";
import { promptListing } from "../agent/listing.js";
import { defineTool } from "../tools/tool.js";
import { skillText } from "./text.js";

const MAX_MATCHES = 15;

/** The skills that a model may load. */
export function offeredSkills({ skills = [] }: Setup): Skill[] {
  return skills.filter(({ onlyBy }) => onlyBy !== "user");
}

/** A word counts for more in a name than in a description, and for less the more skills have it. */
function search(skills: Skill[], query: string): string {
  const scores = new Map<Skill, number>();
  for (const word of new Set(query.toLowerCase().match(/[\p{L}\p{N}]+/gu))) {
    const having = skills.filter(({ name, description }) => `${name} ${description}`.toLowerCase().includes(word));
    for (const skill of having)
      scores.set(skill, (scores.get(skill) ?? 0) + (skill.name.toLowerCase().includes(word) ? 3 : 1) / having.length);
  }
  const best = [...scores].sort(([, a], [, b]) => b - a).slice(0, MAX_MATCHES);
  return promptListing(best.map(([skill]) => skill)) || "[No skill matches.]";
}

export const skillTool = defineTool({
  description:
    "Loads a skill: the user's instructions for one kind of work. With `query`, it searches all skills instead.",
  parameters: z.object({
    skill: z.string().describe("The name of the skill to load.").optional(),
    args: z.string().describe("Arguments for it.").optional(),
    query: z.string().describe("Words to look for in the skills' names and descriptions.").optional(),
  }),
  isReadOnly: true,
  async run({ skill: name, args, query }, context) {
    const { run, guard, effect } = context;
    const skills = offeredSkills(run.setup);
    // Loading a skill has no side effect, so a change to the project's files is no reason to do it again.
    effect.kind = "read";
    if (!name && !query) throw new Error("Give either `skill` or `query`.");
    if (!name) return search(skills, query ?? "");
    const skill = findSkill(skills, name);
    if (!skill)
      throw new Error(`There is no skill "${name}" that you may load. The nearest are:\n${search(skills, name)}`);
    guard.checkNamed("skill", [skill.name, name]);
    guard.checkRead(skill.path);
    return skillText(context, skill, args);
  },
});
