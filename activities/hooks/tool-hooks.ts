import { join, resolve } from "node:path";
import { FileRules } from "../../project/file-rules.js";
import { readJson, writeJson } from "../../project/system/files.js";
import type { JsonObject } from "../../protocol/json.js";
import type { Hook, HookEvent } from "../../protocol/setup/hooks.js";
import { fitsMcpPattern, isMcpName } from "../../protocol/setup/mcp-names.js";
import { CLAUDE_TOOL_NAMES, type ToolName, toolNamed } from "../../protocol/setup/roles.js";
import { parseRule } from "../../protocol/setup/rules.js";
import type { ToolCall, ToolResult } from "../../protocol/work/transcript.js";
import { denyingPattern } from "../permissions/patterns.js";
import { readCommandLine } from "../permissions/shell.js";
import type { Tool } from "../tools/tool.js";
import { type HookContext, hooksFor, runHooks } from "./run.js";
import type { Verdict } from "./verdict.js";

/** Names that Claude Code once had for a tool, and that matchers still use. */
const FORMER_NAMES: Partial<Record<ToolName, string>> = { subagent: "Task", edit_file: "MultiEdit" };

/** A call that has been carried out. */
export interface FinishedCall {
  /** As the hooks are given it. */
  input: JsonObject;
  result: ToolResult;
  hasFailed: boolean;
}

export function withAddendum(result: ToolResult, text: string | undefined): ToolResult {
  return text ? { ...result, addendum: [result.addendum, text].filter(Boolean).join("\n\n") } : result;
}

export function hookText(text: string | undefined): string | undefined {
  return text && `From one of the user's hooks:\n${text}`;
}

/** Runs the hooks before and after one tool call. They are given Claude Code's names for the tool and its parameters. */
export class ToolHooks {
  private readonly context: HookContext;
  private readonly call: ToolCall;
  private readonly position: string;
  private readonly tool: ToolName | undefined;
  private readonly name: string;

  constructor(context: HookContext, call: ToolCall, position: string) {
    this.context = context;
    this.call = call;
    this.position = position;
    this.tool = call.name === "job_start" ? "run_command" : toolNamed(call.name);
    this.name = this.tool ? CLAUDE_TOOL_NAMES[this.tool] : call.name;
  }

  inputOf({ aliases = {}, foreignSchema }: Tool, parsed: unknown): JsonObject {
    if (foreignSchema) return parsed as JsonObject;
    const renamed = Object.entries(parsed as JsonObject).map(([key, value]) => [
      Object.keys(aliases).find((alias) => aliases[alias] === key) ?? key,
      key === "path" && typeof value === "string" ? resolve(this.context.workspace.cwd, value) : value,
    ]);
    return {
      ...(Object.fromEntries(renamed) as JsonObject),
      ...(this.call.name === "job_start" && { run_in_background: true }),
    };
  }

  before(input: JsonObject): Promise<Verdict> {
    return this.run(this.hooksOf("PreToolUse", input), input, {});
  }

  /** The call, if it was carried out before a crash that came while its later hooks ran. */
  finished(): FinishedCall | undefined {
    const { run, role } = this.context;
    return run.setup.hooks?.length || role.hooks?.length ? readJson(this.savePath) : undefined;
  }

  /** Returns the result with what the hooks have to say of it. */
  async after(finished: FinishedCall): Promise<ToolResult> {
    const { input, result, hasFailed } = finished;
    const hooks = this.hooksOf(hasFailed ? "PostToolUseFailure" : "PostToolUse", input);
    if (hooks.length === 0) return result;
    await writeJson(this.savePath, this.context.run.keyMask.json(finished));
    const fields = hasFailed ? { error: result.output } : { tool_response: this.responseOf(finished) };
    const { decision, reason, context, updatedOutput, halt } = await this.run(hooks, input, fields);
    const feedback = [decision === "block" && reason, context].filter(Boolean).join("\n");
    // An output that a hook has replaced cannot be checked by repeating the read.
    const effect =
      result.effect?.kind === "read" && updatedOutput !== undefined
        ? { ...result.effect, kind: "other" as const }
        : result.effect;
    const replaced = updatedOutput === undefined ? {} : { output: updatedOutput, image: undefined };
    return withAddendum({ ...result, ...replaced, effect, halt }, hookText(feedback));
  }

  private get savePath(): string {
    const { run, task } = this.context;
    return join(run.folder.job(task.id, this.position).path, "result.json");
  }

  private responseOf({ input, result: { output } }: FinishedCall): JsonObject {
    if (this.tool === "run_command")
      return { stdout: output.replace(/^Exit code: 0\n/, ""), stderr: "", interrupted: false, isImage: false };
    return { ...("file_path" in input && { filePath: input["file_path"] }), success: true, content: output };
  }

  private run(hooks: Hook[], input: JsonObject, fields: object): Promise<Verdict> {
    const common = { tool_name: this.name, tool_input: input, tool_use_id: this.call.id };
    return runHooks(this.context, hooks, this.position, { ...common, ...fields });
  }

  private hooksOf(event: HookEvent, input: JsonObject): Hook[] {
    const names = [this.name, this.call.name, (this.tool && FORMER_NAMES[this.tool]) ?? this.name];
    return hooksFor(this.context, event, names).filter((hook) => hook.if === undefined || this.meets(hook.if, input));
  }

  /** Where the condition cannot be judged, the hook runs. */
  private meets(condition: string, { command, file_path: path }: JsonObject): boolean {
    const { run, workspace } = this.context;
    const rule = parseRule(condition);
    const { tools, pattern } = rule;
    if (isMcpName(this.name)) return fitsMcpPattern(condition, this.name);
    if (!this.tool || !tools.includes(this.tool)) return false;
    if (pattern === undefined) return true;
    if (typeof path === "string")
      return new FileRules([rule], run.setup.directory, "restricts").ruleFor(path, workspace.root) !== undefined;
    if (typeof command !== "string") return true;
    const { invocations, unclear } = readCommandLine(command);
    return (
      unclear !== undefined ||
      invocations.some((one) => denyingPattern([pattern], one) ?? one.args.some(({ isComputed }) => isComputed))
    );
  }
}
