export interface Skill {
  name: string;
  /** Its folder's name or the name in its front matter, whichever `name` is not. */
  alias?: string;
  description: string;
  source: "project" | "user" | "plugin";
  /** Its SKILL.md, or a command's file. */
  path: string;
  /** It is one Markdown file in a folder of commands, and has no files of its own. */
  isCommand?: true;
  /** Only this party may invoke it. */
  onlyBy?: "user" | "model";
  plugin?: string;
}

/** The skill with this name or alias, in any letter case, or else the first of that name in a plugin. */
export function findSkill(skills: readonly Skill[], name: string): Skill | undefined {
  const wanted = name.normalize().toLowerCase().replace(/^.*\//, "");
  const namesOf = (skill: Skill): string[] => [skill.name, skill.alias ?? skill.name].map((one) => one.toLowerCase());
  return (
    skills.find((skill) => skill.name.toLowerCase() === wanted) ??
    skills.find((skill) => namesOf(skill).includes(wanted)) ??
    skills.find((skill) => namesOf(skill).some((one) => one.endsWith(`:${wanted}`)))
  );
}
