import { statSync } from "node:fs";
import { z } from "zod";
import { unlessMissing } from "../../project/system/files.js";
import type { JsonObject } from "../../protocol/json.js";
import type { Role } from "../../protocol/setup/roles.js";
import type { Effect } from "../../protocol/work/transcript.js";
import type { Guard } from "../permissions/guard.js";
import type { TaskContext } from "../tasks/task.js";

export interface ToolContext extends TaskContext {
  role: Role;
  /** How many delegations lie between it and the main agent. */
  depth: number;
  guard: Guard;
  /** The same for this call after a crash, and for no other call of the agent. */
  position: string;
  /** The tool adds to it, and it is recorded with the result. */
  effect: Effect;
  /** Notes what the file holds, if the agent could later replace it. */
  noteRead?(real: string): void;
}

/** All that a read needs, so that it can be repeated outside its agent. */
export interface ReadContext extends Pick<ToolContext, "guard" | "noteRead"> {
  control: { signal: AbortSignal };
}

/** Whatever `run` throws is shown to the model as the tool's error. */
export interface Tool<Input = unknown> {
  description: string;
  parameters: z.ZodType<Input>;
  /** Another program's schema, which the model is shown in their place, and which that program checks. */
  foreignSchema?: JsonObject;
  /** Maps the parameter names that models know from Claude Code to the tool's own. A name of its own wins. */
  aliases?: Record<string, string>;
  /** It changes one file, and nothing else. */
  writesFile?: true;
  /** It has no effect, so it can run alongside others of its kind, and again after a crash. */
  isReadOnly?: true;
  /** What a person is asked to approve. By default, the tool's name and arguments. */
  describe?(input: Input): string;
  run(input: Input, context: ToolContext): Promise<string>;
}

export function defineTool<Input>(tool: Tool<Input>): Tool<Input> {
  return tool;
}

/** A tool whose output depends on nothing but files. */
export interface FileReader<Input extends { path?: string } = { path?: string }> extends Tool<Input> {
  run(input: Input, context: ReadContext): Promise<string>;
  /**
   * The path that one line of the output is about, from the working directory `cwd`, or none if it is a remark. Without
   * this, all of the output is about the tool's `path`.
   */
  subjectOf?(line: string, input: Input, cwd: string): string | undefined;
}

export function defineReader<Input extends { path?: string }>(tool: FileReader<Input>): FileReader<Input> {
  return { ...tool, isReadOnly: true };
}

/** Such as `[No match.]`, as opposed to a file named `[id]` or `[...slug]`. */
export function isRemark(line: string): boolean {
  return /^\[[A-Z].* .*\.\]$|^$/.test(line);
}

/** A limit that the model may set. More than the maximum means the maximum. */
export function limit(usual: number, maximum: number, meaning: string): z.ZodType<number> {
  return z
    .number()
    .min(1)
    .describe(`${meaning} Default ${usual}, at most ${maximum}.`)
    .optional()
    .transform((value) => Math.min(Math.floor(value ?? usual), maximum));
}

export const pathParameter = z.string().describe("Relative to the working directory.");

export function requireKind(real: string, shown: string, kind: "file" | "directory" | "file or directory"): void {
  const stats = unlessMissing(() => statSync(real));
  if (!stats) throw new Error(`${shown} does not exist. Use find_files or list_directory to see what does.`);
  const actual = stats.isFile() ? "file" : stats.isDirectory() ? "directory" : "device or pipe";
  if (!kind.includes(actual)) throw new Error(`${shown} is a ${actual}, not a ${kind}.`);
}
