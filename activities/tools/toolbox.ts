import { z } from "zod";
import { messageOf } from "../../protocol/errors.js";
import { isRecord, type JsonObject, tryParseJson } from "../../protocol/json.js";
import type { Role, ToolName } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import type { ToolCall } from "../../protocol/work/transcript.js";
import type { ToolDeclaration } from "../models/model.js";
import { guardFor, withApproval } from "../permissions/approval.js";
import { Refusal } from "../permissions/guard.js";
import { Suspension } from "../tasks/oversight.js";
import { noteBaseline, type TaskContext } from "../tasks/task.js";
import { runCommand } from "./command.js";
import { listDirectory, readFile } from "./read.js";
import { findFiles, searchFiles } from "./search.js";
import type { Tool, ToolContext } from "./tool.js";
import { editFile, writeFile } from "./write.js";

export interface ToolResult {
  output: string;
  isError: boolean;
}

const TOOLS: Record<ToolName, Tool> = {
  read_file: readFile,
  find_files: findFiles,
  search_files: searchFiles,
  list_directory: listDirectory,
  write_file: writeFile,
  edit_file: editFile,
  run_command: runCommand,
};

const DECLARATIONS = new Map(
  Object.entries(TOOLS).map(([name, { description, parameters }]) => {
    const { $schema: _dialect, ...schema } = z.toJSONSchema(parameters, { io: "input" });
    return [name, { name, description, parameters: schema as JsonObject }];
  }),
);

function parseInput(tool: Tool, { name, input }: ToolCall): unknown {
  const given = tryParseJson(input.trim() || "{}");
  if (!isRecord(given)) throw new Error(`The arguments of ${name} must be a JSON object, not: ${headline(input, 200)}`);
  // Some models send null for each parameter that they mean to leave out.
  const parsed = tool.parameters.safeParse(
    Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null)),
  );
  if (!parsed.success) throw new Error(`Wrong arguments for ${name}:\n${z.prettifyError(parsed.error)}`);
  return parsed.data;
}

/** The tools of one agent. It runs none that the agent's role was not given. */
export class Toolbox {
  readonly declarations: ToolDeclaration[];
  private readonly context: Omit<ToolContext, "position">;

  constructor(context: TaskContext, role: Role) {
    this.context = { ...context, role, guard: guardFor(context) };
    this.declarations = role.tools.flatMap((name) => DECLARATIONS.get(name) ?? []);
  }

  /** A tool's failure is a result that the model reads. It rejects only with a suspension. */
  async execute(call: ToolCall, position: string): Promise<ToolResult> {
    const { context } = this;
    const { role, run, oversight } = context;
    try {
      const name = role.tools.find((granted) => granted === call.name);
      if (!name) throw new Error(`You have no tool "${call.name}". Your tools: ${role.tools.join(", ") || "none"}.`);
      const tool = TOOLS[name];
      const input = parseInput(tool, call);
      if (tool.changesFiles) await noteBaseline(context);
      const action = tool.describe?.(input) ?? `${name} ${call.input}`;
      const output = await withApproval(context, context.guard, { position, action }, (guard) =>
        tool.run(input, { ...context, guard, position }),
      );
      return { output, isError: false };
    } catch (error) {
      oversight.signal.throwIfAborted();
      if (error instanceof Suspension) throw error;
      if (!(error instanceof Refusal)) return { output: `Error: ${messageOf(error)}`, isError: true };
      await run.writer.warn(`Refused an agent's ${call.name}: ${error.explanation}`);
      const verdict = error.needsApproval ? "Refused, because it needs a person's approval" : "Denied";
      return {
        output: `${verdict}: ${error.message}. Do not work around this. Do without it, and say so in your answer.`,
        isError: true,
      };
    }
  }
}
