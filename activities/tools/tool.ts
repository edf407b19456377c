import { statSync } from "node:fs";
import * as z from "zod";
import { unlessMissing } from "../../project/system/files.js";
import { messageOf, systemCodeOf } from "../../protocol/errors.js";
import type { JsonObject } from "../../protocol/json.js";
import type { Role } from "../../protocol/setup/roles.js";
import type { Effect, Image, ToolResult } from "../../protocol/work/transcript.js";
import type { Guard } from "../permissions/guard.js";
import type { TaskContext } from "../tasks/context.js";

export interface ToolContext extends TaskContext {
  role: Role;
  /** The agent's delegation depth. The main agent is at 0. */
  depth: number;
  guard: Guard;
  /** Identifies this call within the agent's transcript, and is the same after a crash. */
  position: string;
  /** What the call read or changed. The tool fills it in, and it is recorded with the result. */
  effect: Effect;
  /** More of the result, which the tool fills in. `hasFailed` marks a command that did not exit with 0. */
  details: Pick<ToolResult, "image" | "usage"> & { hasFailed?: boolean };
  /** Has the model shown the image with the result. */
  attachImage?(image: Image, bytes: Buffer): Promise<void>;
  /**
   * Records the file's fingerprint, so that `write_file` can detect later changes. Unset if the agent lacks that tool.
   */
  recordRead?(real: string): void;
}

/** All that a read needs, so that it can be repeated outside its agent. */
export interface ReadContext extends Pick<ToolContext, "guard" | "recordRead" | "attachImage"> {
  control: { signal: AbortSignal };
}

/** Whatever `run` throws is shown to the model as the tool's error. */
export interface Tool<Input = unknown> {
  description: string;
  parameters: z.ZodType<Input>;
  /** An MCP server's schema, which the model is shown in place of `parameters`. The server validates the input. */
  foreignSchema?: JsonObject;
  /**
   * Maps the parameter names that models know from Claude Code to the tool's own. If both are given, the tool's own
   * wins.
   */
  aliases?: Record<string, string>;
  /** The tool changes one file, and nothing else. */
  writesFile?: true;
  /** The tool has no side effects, so it can run concurrently with other read-only tools, and again after a crash. */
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
   * The path, relative to `cwd`, that one line of the output is about, or `undefined` for a status line. Without this
   * method, all of the output is about the tool's `path`.
   */
  pathOfLine?(line: string, input: Input, cwd: string): string | undefined;
}

export function defineReader<Input extends { path?: string }>(tool: FileReader<Input>): FileReader<Input> {
  return { ...tool, isReadOnly: true };
}

/** What the model is shown of a tool's error. The system's errors have absolute paths, which are made relative. */
export function errorOutput(error: unknown, workspace: string): string {
  return `Error: ${systemCodeOf(error) ? messageOf(error).replaceAll(`${workspace}/`, "") : messageOf(error)}`;
}

/** True for a line such as `[No match.]`, but not for a file named `[id]` or `[...slug]`. */
export function isStatusLine(line: string): boolean {
  return /^\[[A-Z].* .*\.\]$|^$/.test(line);
}

/** A numeric parameter that the model may set. Larger values are clamped to `maximum`. */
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
