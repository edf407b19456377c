import { relative } from "node:path";
import { fingerprintOf } from "../../project/changes/contents.js";
import { writeDurably } from "../../project/system/files.js";
import { isDiskFull, systemCodeOf } from "../../protocol/errors.js";
import { type Role, toolNamed } from "../../protocol/setup/roles.js";
import type { AgentCall } from "../../protocol/work/calls.js";
import type { Effect, ToolCall, ToolResult } from "../../protocol/work/transcript.js";
import { type FinishedCall, hookText, ToolHooks, withAddendum } from "../hooks/tool-hooks.js";
import type { Verdict } from "../hooks/verdict.js";
import { OUTCOME_UNKNOWN } from "../mcp/server.js";
import { ModelFailure } from "../models/failure.js";
import type { ToolDeclaration } from "../models/tool-schemas.js";
import { reportRefusal, withApproval } from "../permissions/approval.js";
import type { Guard } from "../permissions/guard.js";
import { Refusal } from "../permissions/refusal.js";
import { readThroughVariable } from "../reuse/log-variables.js";
import { workspaceKey } from "../tasks/changes.js";
import type { TaskContext } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";
import type { GrantedTools } from "./grant.js";
import { declare, parseInput } from "./input.js";
import { readerNamed } from "./readers.js";
import { errorOutput, type Tool, type ToolContext } from "./tool.js";

/** A call that is ready to be carried out, with what the hooks before it have decided. */
interface Prepared {
  call: ToolCall;
  position: string;
  tool: Tool;
  input: unknown;
  verdict: Verdict;
}

function applyVerdict(guard: Guard, { decision, reason }: Verdict): void {
  const because = reason ? ` (${reason})` : "";
  if (decision === "block") throw new Refusal(`a hook blocks it${because}`, false);
  if (decision === "ask") guard.confirm(`a hook asks for that${because}`);
}

/** Declares and runs one agent's tools, and refuses any tool that the agent was not granted. */
export class Toolbox {
  private readonly context: Omit<ToolContext, "position" | "effect" | "details">;
  private readonly grant: GrantedTools;

  constructor(context: TaskContext<AgentCall> & { role: Role; guard: Guard }, grant: GrantedTools) {
    this.grant = grant;
    this.context = { ...context, depth: this.grant.depth };
  }

  declarations(): Promise<ToolDeclaration[]> {
    return Promise.all([...this.grant.tools].map(declare));
  }

  isReadOnly({ name }: ToolCall): boolean {
    return this.grant.tools.get(name)?.isReadOnly === true;
  }

  /**
   * A tool's failure is returned as a result for the model to read. This rejects only with a suspension, a rate limit,
   * or on a full disk.
   */
  async execute(call: ToolCall, position: string): Promise<ToolResult> {
    const { context } = this;
    const hooks = new ToolHooks(context, call, position);
    const finished = hooks.finished();
    if (finished) return hooks.after(finished);
    if (context.transcript.entries.some((entry) => entry.kind === "intent" && entry.fingerprint === position))
      return this.cutOff(call);
    let verdict: Verdict = {};
    let done: FinishedCall;
    try {
      const tool = await this.find(call.name);
      const given = await parseInput(tool, call, context.run.relocate);
      verdict = await hooks.before(hooks.inputOf(tool, given));
      if (verdict.halt) return { output: "Not run: a hook has stopped the agent.", isError: true, halt: verdict.halt };
      const input = verdict.updatedInput
        ? await parseInput(tool, { ...call, input: JSON.stringify(verdict.updatedInput) })
        : given;
      done = { input: hooks.inputOf(tool, input), ...(await this.carryOut({ call, position, tool, input, verdict })) };
    } catch (error) {
      return withAddendum(await this.failure(call, error), hookText(verdict.context));
    }
    return hooks.after({ ...done, result: withAddendum(done.result, hookText(verdict.context)) });
  }

  /** Rejects with a {@link Refusal} if the call is not permitted. */
  private async carryOut({ call, position, tool, input, verdict }: Prepared): Promise<Omit<FinishedCall, "input">> {
    const { context } = this;
    const isChanged = verdict.updatedInput !== undefined;
    const action = tool.describe?.(input) ?? `${call.name} ${isChanged ? JSON.stringify(input) : call.input}`;
    // A read is checked later by repeating the model's call, which is not possible once a hook has changed it.
    const kind = readerNamed(call.name) && !isChanged ? "read" : tool.writesFile ? "write" : "other";
    const effect: Effect = { kind, seen: context.run.folder.changes.position };
    const details: ToolContext["details"] = {};
    const attachImage: ToolContext["attachImage"] = (image, bytes) => {
      details.image = image;
      return writeDurably(context.run.folder.imagePath(image.id), bytes);
    };
    const own = { position, effect, details, attachImage, recordRead: this.readRecorder(effect) };
    const name = toolNamed(call.name);
    const runWith = (given: unknown): Promise<string> =>
      withApproval(
        context,
        verdict.decision === "allow" ? context.guard.allowed() : context.guard,
        { position, action },
        (guard) => {
          applyVerdict(guard, verdict);
          if (name) guard.checkUse(name);
          return tool.run(given, { ...context, ...own, guard });
        },
      );
    try {
      const output = await (readerNamed(call.name)
        ? readThroughVariable(context, input as object, runWith)
        : runWith(input));
      const { hasFailed = false, ...more } = details;
      return { result: { output, isError: false, effect, ...more }, hasFailed };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      return { result: { ...(await this.failure(call, error)), effect }, hasFailed: true };
    }
  }

  private async failure({ name }: ToolCall, error: unknown): Promise<ToolResult> {
    const { control } = this.context;
    control.signal.throwIfAborted();
    const isRateLimit = error instanceof ModelFailure && error.kind === "rate-limit";
    if (error instanceof Suspension || isRateLimit || (isDiskFull(error) && systemCodeOf(error))) throw error;
    const output =
      error instanceof Refusal
        ? await reportRefusal(this.context, name, error)
        : errorOutput(error, this.context.guard.workspace);
    return { output, isError: true };
  }

  /** An MCP call that was sent before a crash is not repeated, since there is no way to learn its outcome. */
  private async cutOff({ name }: ToolCall): Promise<ToolResult> {
    const { run, task } = this.context;
    await run.writer.warn(`"${task.options.label}" was cut off in a call of ${name}, whose outcome is unknown.`);
    const output = `Error: stepflow was interrupted during this call. ${OUTCOME_UNKNOWN}`;
    return { output, isError: true, effect: { kind: "other", seen: run.folder.changes.position } };
  }

  private async find(name: string): Promise<Tool> {
    const { tools, noDelegation, noSearch } = this.grant;
    const tool = tools.get(name);
    if (tool) return tool;
    if (name === "subagent" && noDelegation)
      throw new Error(`You cannot delegate: ${noDelegation}. Do the work yourself.`);
    if (toolNamed(name) === "web_search" && noSearch) await this.context.run.writer.warn(noSearch);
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
}
