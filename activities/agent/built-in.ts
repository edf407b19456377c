import type { ModelChoice } from "../../protocol/setup/models.js";
import { isFollowUp, type ModelStep, type ToolResult } from "../../protocol/work/transcript.js";
import { withAddendum } from "../hooks/tool-hooks.js";
import { mcpToolsOf } from "../mcp/tools.js";
import { Queued } from "../models/batched-call.js";
import { isServerError, ModelFailure } from "../models/failure.js";
import { backOff, Model } from "../models/model.js";
import type { ToolDeclaration } from "../models/tool-schemas.js";
import { AgentReuse } from "../reuse/agent-reuse.js";
import type { PendingCall } from "../tasks/transcript.js";
import type { GrantedTools } from "../tools/grant.js";
import { Toolbox } from "../tools/toolbox.js";
import { compact, isNearlyFull, visibleEntries } from "./compaction.js";
import type { Agent, AgentDriver } from "./driver.js";
import { newInstructions } from "./nested-instructions.js";
import { repairText } from "./next-action.js";
import { TRUNCATED_CALL_ERROR } from "./output-limit.js";
import { ANSWER_TOOL } from "./schema.js";

const MAX_BROKEN_REPLIES = 5;
/**
 * A server error in the middle of a reply is retried like any other, but each attempt costs money, so they are limited.
 */
const MAX_PAID_SERVER_ERRORS = 10;
const MAX_CONCURRENT_READS = 10;

/** Runs an agent by calling the model and running each tool in stepflow itself. */
export class BuiltInDriver implements AgentDriver {
  reuse: AgentReuse | undefined;
  private readonly agent: Agent;
  private readonly model: Model;
  private readonly toolbox: Toolbox;
  private readonly tools: ToolDeclaration[];
  /** Read-only calls that were started early to run concurrently, by their position in the transcript. */
  private readonly reads = new Map<string, Promise<ToolResult>>();
  /** Stays set after a failed compaction, so that a request which is known to be too large is not sent again. */
  private isCompacting = false;

  private constructor(agent: Agent, model: Model, toolbox: Toolbox, tools: ToolDeclaration[]) {
    this.agent = agent;
    this.model = model;
    this.toolbox = toolbox;
    this.tools = tools;
  }

  static async open(agent: Agent, choice: ModelChoice, grant: GrantedTools): Promise<BuiltInDriver> {
    const { task, role } = agent;
    const model = await Model.open(agent, choice, task.call.effort ?? role.effort);
    const tools = new Map([...grant.tools, ...(await mcpToolsOf(agent, role))]);
    const toolbox = new Toolbox(agent, { ...grant, tools });
    const driver = new BuiltInDriver(agent, model, toolbox, await toolbox.declarations());
    driver.reuse = await AgentReuse.open(agent, model, driver.offered(true));
    return driver;
  }

  async ask(withTools: boolean): Promise<void> {
    const { run, transcript, control } = this.agent;
    try {
      const step = await this.callModel(this.offered(withTools));
      await transcript.add(this.reuse ? await this.reuse.save(step) : step);
    } catch (error) {
      if (error instanceof Queued)
        await transcript.add({ ...error.call, isCompaction: this.isCompacting, storeKey: this.reuse?.nextKey() });
      const broken = this.brokenInARow();
      if (!(error instanceof ModelFailure)) throw error;
      if (isServerError(error) && broken >= MAX_PAID_SERVER_ERRORS)
        throw new ModelFailure("refused", `${error.message} Its reply broke off ${broken} times in a row.`);
      if (error.kind !== "broken" || broken >= MAX_BROKEN_REPLIES) throw error;
      const { advice } = error.details;
      if (advice && !this.isCompacting) await transcript.add({ kind: "note", reason: "malformed", text: advice });
      if (broken === 3) await run.writer.warn(`${error.message} Trying again.`);
      await backOff(broken, control.signal);
    }
  }

  async resolveToolCall(pending: PendingCall): Promise<void> {
    const result = await this.resultOf(pending);
    const instructions = result.isError ? undefined : await newInstructions(this.agent, pending.call);
    await this.agent.transcript.addResult(pending.call, withAddendum(result, instructions));
  }

  private offered(withTools: boolean): ToolDeclaration[] {
    const { schema } = this.agent.rules;
    return [...(withTools ? this.tools : []), ...(schema ? [schema.tool] : [])];
  }

  private brokenInARow(): number {
    return this.agent.transcript.sinceLastStep.filter((entry) => entry.kind === "spending" && entry.error !== undefined)
      .length;
  }

  /** Makes one model call: for the next reply or, if the context is full or the user has asked, for a summary. */
  private async callModel(tools: ToolDeclaration[]): Promise<ModelStep> {
    const { model } = this;
    const { run, task, transcript, system } = this.agent;
    const visible = visibleEntries(transcript.conversation).map((entry) =>
      entry.kind === "start" ? { ...entry, system } : entry,
    );
    const requested = task.followUp?.message?.compact;
    this.isCompacting =
      transcript.queuedCall?.isCompaction ??
      (this.isCompacting || requested !== undefined || isNearlyFull(visible, model));
    if (!this.isCompacting) {
      const draft = run.folder.draft(task.id, transcript.entries.length);
      try {
        return await model.ask(visible, tools, { draft });
      } catch (error) {
        const hasSteps = visible.some(({ kind }) => kind === "reply") || visible.filter(isFollowUp).length > 1;
        this.isCompacting = error instanceof ModelFailure && error.kind === "overflow" && hasSteps;
        if (!this.isCompacting) throw error;
      }
    }
    const summary = await compact(visible, model, { ...requested, hasFailed: this.brokenInARow() > 0 });
    this.isCompacting = false;
    return summary;
  }

  private resultOf({ call, position, isTruncated }: PendingCall): ToolResult | Promise<ToolResult> {
    const { transcript, rules } = this.agent;
    if (isTruncated) return { output: TRUNCATED_CALL_ERROR, isError: true };
    if (rules.schema && call.name === ANSWER_TOOL) {
      const { problem } = rules.schema.checkToolInput(call.input);
      return {
        output: problem === undefined ? "Accepted." : repairText(rules, problem),
        isError: problem !== undefined,
      };
    }
    if (transcript.sinceLastPrompt.some((entry) => entry.kind === "note" && entry.reason === "step-limit"))
      return { output: "Not run: you have no steps left.", isError: true };
    this.startReads();
    const read = this.reads.get(position);
    this.reads.delete(position);
    return read ?? this.toolbox.execute(call, position);
  }

  /** Starts the pending read-only calls concurrently, up to the first call that may have side effects. */
  private startReads(): void {
    for (const { call, position, isTruncated } of this.agent.transcript
      .pendingToolCalls()
      .slice(0, MAX_CONCURRENT_READS)) {
      if (isTruncated || !this.toolbox.isReadOnly(call)) return;
      if (this.reads.has(position)) continue;
      const read = this.toolbox.execute(call, position);
      // A read that needs approval rejects, which must suspend the agent only once that read is awaited.
      read.catch(() => undefined);
      this.reads.set(position, read);
    }
  }
}
