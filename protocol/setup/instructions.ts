/** The text of an AGENTS.md, a CLAUDE.md, a rule, or a file that one of them imports. */
export interface Instruction {
  /** Its path from the project's root or from `~`, which is the same in every clone. */
  name: string;
  text: string;
  /** Set for a rule that applies only to some files. `folder` is relative to the project's root. */
  onlyFor?: { folder: string; globs: string[] };
}

export function headingOf({ name }: Instruction): string {
  return `## From ${name}\n\n`;
}

export function instructionsText(instructions: readonly Instruction[]): string {
  return instructions.map((one) => headingOf(one) + one.text).join("\n\n");
}
