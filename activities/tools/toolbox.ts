import { z } from "zod";
import { isDiskFull, messageOf, systemCodeOf } from "../../protocol/errors.js";
import { isRecord, type JsonObject, tryParseJson } from "../../protocol/json.js";
import type { Role } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { ToolCall } from "../../protocol/work/transcript.js";
import type { ToolDeclaration } from "../models/model.js";
import { guardFor, withApproval } from "../permissions/approval.js";
import { Refusal } from "../permissions/guard.js";
import { Suspension } from "../tasks/oversight.js";
import { noteBaseline, type TaskContext } from "../tasks/task.js";
import { type Grant, grantTools } from "./grant.js";
import type { Tool, ToolContext } from "./tool.js";

export interface ToolResult {
  output: string;
  isError: boolean;
}

const declarations = new Map<Tool, ToolDeclaration>();

function declare([name, tool]: [string, Tool]): ToolDeclaration {
  const known = declarations.get(tool);
  if (known) return known;
  const { $schema: _dialect, ...schema } = z.toJSONSchema(tool.parameters, { io: "input" });
  const declaration = { name, description: tool.description, parameters: schema as JsonObject };
  declarations.set(tool, declaration);
  return declaration;
}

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

/** The tools of one agent. It runs none that the agent was not granted. */
export class Toolbox {
  readonly declarations: ToolDeclaration[];
  private readonly context: Omit<ToolContext, "position">;
  private readonly grant: Grant;

  constructor(context: TaskContext<AgentCall>, role: Role) {
    this.grant = grantTools(context, role);
    this.context = { ...context, role, depth: this.grant.depth, guard: guardFor(context) };
    this.declarations = [...this.grant.tools].map(declare);
  }

  get names(): string[] {
    return [...this.grant.tools.keys()];
  }

  private find(name: string): Tool {
    const { tools, noDelegation } = this.grant;
    const tool = tools.get(name);
    if (tool) return tool;
    if (name === "subagent" && noDelegation)
      throw new Error(`You cannot delegate: ${noDelegation}. Do the work yourself.`);
    throw new Error(`You have no tool "${name}". Your tools: ${this.names.join(", ") || "none"}.`);
  }

  /** A tool's failure is a result that the model reads. It rejects only with a suspension, or on a full disk. */
  async execute(call: ToolCall, position: string): Promise<ToolResult> {
    const { context } = this;
    const { run, oversight } = context;
    try {
      const tool = this.find(call.name);
      const input = parseInput(tool, call);
      if (tool.changesFiles) await noteBaseline(context);
      const action = tool.describe?.(input) ?? `${call.name} ${call.input}`;
      const output = await withApproval(context, context.guard, { position, action }, (guard) =>
        tool.run(input, { ...context, guard, position }),
      );
      return { output, isError: false };
    } catch (error) {
      oversight.signal.throwIfAborted();
      if (error instanceof Suspension || (isDiskFull(error) && systemCodeOf(error))) throw error;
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
