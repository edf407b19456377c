import { relative } from "node:path";
import { fingerprintOf } from "../../project/changes/contents.js";
import { isDiskFull, systemCodeOf } from "../../protocol/errors.js";
import type { Role } from "../../protocol/setup/roles.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { Effect, ToolCall, ToolResult } from "../../protocol/work/transcript.js";
import { OUTCOME_UNKNOWN } from "../mcp/server.js";
import type { ToolDeclaration } from "../models/tool-schemas.js";
import { guardFor, reportRefusal, withApproval } from "../permissions/approval.js";
import { Refusal } from "../permissions/guard.js";
import { readThroughVariable } from "../reuse/log-variables.js";
import { workspaceKey } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";
import type { GrantedTools } from "./grant.js";
import { declare, parseInput } from "./input.js";
import { readerNamed } from "./readers.js";
import { errorOutput, type Tool, type ToolContext } from "./tool.js";

/** Declares and runs one agent's tools, and refuses any tool that the agent was not granted. */
export class Toolbox {
  private readonly context: Omit<ToolContext, "position" | "effect">;
  private readonly grant: GrantedTools;

  constructor(context: TaskContext<AgentCall> & { role: Role }, grant: GrantedTools) {
    this.grant = grant;
    this.context = { ...context, depth: this.grant.depth, guard: guardFor(context) };
  }

  declarations(): Promise<ToolDeclaration[]> {
    return Promise.all([...this.grant.tools].map(declare));
  }

  isReadOnly({ name }: ToolCall): boolean {
    return this.grant.tools.get(name)?.isReadOnly === true;
  }

  private find(name: string): Tool {
    const { tools, noDelegation } = this.grant;
    const tool = tools.get(name);
    if (tool) return tool;
    if (name === "subagent" && noDelegation)
      throw new Error(`You cannot delegate: ${noDelegation}. Do the work yourself.`);
    throw new Error(`You have no tool "${name}". Your tools: ${[...tools.keys()].join(", ") || "none"}.`);
  }

  private readRecorder(effect: Effect): ToolContext["recordRead"] {
    if (!this.grant.tools.has("write_file")) return undefined;
    const { run, workspace } = this.context;
    return (real) => {
      const path = relative(run.folder.changes.rootOf(workspaceKey(workspace)), real);
      effect.knows = { path, fingerprint: fingerprintOf(real) };
    };
  }

  /**
   * A tool's failure is returned as a result for the model to read. This rejects only with a suspension, or on a full
   * disk.
   */
  async execute(call: ToolCall, position: string): Promise<ToolResult> {
    const { context } = this;
    const { run, task, transcript, control } = context;
    const seen = run.folder.changes.position;
    let effect: Effect | undefined;
    try {
      // An MCP call that was sent before a crash is not repeated, since there is no way to learn its outcome.
      if (transcript.entries.some((entry) => entry.kind === "intent" && entry.fingerprint === position)) {
        await run.writer.warn(
          `"${task.options.label}" was cut off in a call of ${call.name}, whose outcome is unknown.`,
        );
        effect = { kind: "other", seen };
        throw new Error(`stepflow was interrupted during this call. ${OUTCOME_UNKNOWN}`);
      }
      const tool = this.find(call.name);
      const input = await parseInput(tool, call, run.relocate);
      const action = tool.describe?.(input) ?? `${call.name} ${call.input}`;
      effect = { kind: readerNamed(call.name) ? "read" : tool.writesFile ? "write" : "other", seen };
      const own = { position, effect, recordRead: this.readRecorder(effect) };
      const runWith = (given: unknown): Promise<string> =>
        withApproval(context, context.guard, { position, action }, (guard) =>
          tool.run(given, { ...context, ...own, guard }),
        );
      const output = await (effect.kind === "read"
        ? readThroughVariable(context, input as object, runWith)
        : runWith(input));
      return { output, isError: false, effect };
    } catch (error) {
      control.signal.throwIfAborted();
      if (error instanceof Suspension || (isDiskFull(error) && systemCodeOf(error))) throw error;
      if (error instanceof Refusal) return { output: await reportRefusal(run, call.name, error), isError: true };
      return { output: errorOutput(error, context.guard.workspace), isError: true, effect };
    }
  }
}
