import { z } from "zod";
import { messageOf } from "../../protocol/errors.js";
import { isRecord, type JsonObject, tryParseJson } from "../../protocol/json.js";
import type { Role, ToolName } from "../../protocol/roles.js";
import { headline } from "../../protocol/text.js";
import type { ToolCall } from "../../protocol/transcript.js";
import type { ToolDeclaration } from "../models/model.js";
import { Guard, Refusal } from "../permissions/guard.js";
import type { RunContext } from "../run-context.js";
import { runCommand } from "./command.js";
import { listDirectory, readFile } from "./read.js";
import { findFiles, searchFiles } from "./search.js";
import type { Step, Tool, ToolContext } from "./tool.js";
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
  private readonly context: Omit<ToolContext, keyof Step>;

  constructor(run: RunContext, role: Role, task: string) {
    const territory = { workspace: run.cwd, projectRoot: run.folder.projectRoot, runFolder: run.folder.path };
    this.context = { run, role, task, guard: new Guard(run.setup.permissions, territory) };
    this.declarations = role.tools.flatMap((name) => DECLARATIONS.get(name) ?? []);
  }

  /** A tool's failure is a result that the model reads. It rejects only when aborted. */
  async execute(call: ToolCall, step: Step): Promise<ToolResult> {
    const { role, run } = this.context;
    try {
      const name = role.tools.find((granted) => granted === call.name);
      if (!name) throw new Error(`You have no tool "${call.name}". Your tools: ${role.tools.join(", ") || "none"}.`);
      const output = await TOOLS[name].run(parseInput(TOOLS[name], call), { ...this.context, ...step });
      return { output, isError: false };
    } catch (error) {
      step.signal.throwIfAborted();
      if (!(error instanceof Refusal)) return { output: `Error: ${messageOf(error)}`, isError: true };
      const reason = headline(error.message, 300);
      const remedy = error.needsApproval ? " It needs approval, which --permissions or an allow rule can give." : "";
      await run.writer.warn(`Refused an agent's ${call.name}: ${reason}.${remedy}`);
      const verdict = error.needsApproval ? "Refused, because it needs a person's approval" : "Denied";
      return {
        output: `${verdict}: ${reason}. Do not work around this. Do without it, and say so in your answer.`,
        isError: true,
      };
    }
  }
}
