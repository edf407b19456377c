import type { PromptResponse, SessionUpdate, StopReason, ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import type { CliSettings } from "../../agents/clis.js";
import type { Draft } from "../../project/records/draft.js";
import { headline } from "../../protocol/text.js";
import type { Reply } from "../../protocol/work/transcript.js";
import type { Agent } from "../agent/driver.js";
import { ModelFailure } from "../models/failure.js";
import { reportRefusal } from "../permissions/approval.js";
import { Refusal } from "../permissions/refusal.js";
import { withoutStalling } from "../tasks/task-control.js";
import type { CliEvent, Connection, PermissionDecision } from "./connection.js";
import { isFailing } from "./failure.js";
import { authorizeToolCall } from "./requests.js";
import { StepRecorder } from "./steps.js";
import type { UsageTracker } from "./usage-tracker.js";

/** A CLI does not report its tools' timeouts, so this is the longest timeout that `run_command` allows. */
const TOOL_TIMEOUT_MS = 3_600_000;

const FINISHES: Partial<Record<StopReason, Reply["finish"]>> = {
  end_turn: "stop",
  max_tokens: "length",
  max_turn_requests: "length",
  refusal: "refused",
};

/** A CLI that has been started for one agent. */
export interface Cli {
  model: string;
  settings: CliSettings;
  connection: Connection;
  usageTracker: UsageTracker;
}

/**
 * One prompt, and all that the CLI does until it replies. A turn outlives a suspension and an `Agent` does not, so each
 * method takes the current agent.
 */
export class Turn {
  private readonly cli: Cli;
  private readonly withTools: boolean;
  private readonly steps: StepRecorder;
  /** Why the agent's last refused call was refused, to be passed on to the agent. */
  private refusal: string | undefined;
  private isCancelled = false;
  private isFailing = false;
  private drafted: { draft: Draft; position: number; chars: number } | undefined;

  constructor(cli: Cli, withTools: boolean) {
    this.cli = cli;
    this.withTools = withTools;
    this.steps = new StepRecorder(cli.model);
  }

  /** Records the turn in the transcript until it ends. Returns the CLI's error if the turn failed. */
  async follow(agent: Agent): Promise<{ error: unknown } | undefined> {
    const { transcript, control } = agent;
    const { connection, usageTracker } = this.cli;
    for (;;) {
      const event = await this.nextEvent(agent);
      control.progress();
      if (event.kind === "update") await this.handleUpdate(agent, event.update);
      else if (event.kind === "request") event.answer(await this.decide(agent, event.toolCall));
      else this.steps.close();
      connection.drop();
      const hasResult = await this.steps.write(transcript);
      if (event.kind === "end" && !this.isFailing) return this.finish(agent, event.response);
      if (event.kind === "end" || event.kind === "failure") {
        const usage = usageTracker.endTurn(event.kind === "end" ? event.response.usage : undefined);
        if (usage.inputTokens > 0) await transcript.add({ kind: "spending", usage });
        return event.kind === "end" ? { error: new Error(this.steps.text) } : event;
      }
      if (hasResult && !this.isCancelled && this.mustStop(agent)) {
        this.isCancelled = true;
        connection.cancel();
      }
    }
  }

  private nextEvent({ control }: Agent): Promise<CliEvent> {
    const next = this.cli.connection.peek(control.signal);
    return this.steps.isUsingTool ? withoutStalling(control, next, TOOL_TIMEOUT_MS) : next;
  }

  private mustStop({ run, transcript, rules }: Agent): boolean {
    const steps = transcript.sinceLastPrompt.filter(({ kind }) => kind === "reply").length;
    const isPaused = this.cli.connection.canContinue && run.folder.manifest().paused !== undefined;
    return !this.steps.isUsingTool && (steps >= rules.maxSteps || isPaused);
  }

  private async handleUpdate({ run, task, transcript }: Agent, update: SessionUpdate): Promise<void> {
    const usage = update.sessionUpdate === "usage_update" && this.cli.usageTracker.recordUpdate(update);
    if (usage) await transcript.add({ kind: "spending", usage });
    if (update.sessionUpdate === "notice" && update.severity !== "info")
      await run.writer.warn(`${this.cli.model}: ${headline(`${update.title} ${update.description ?? ""}`, 400)}`);
    this.isFailing = isFailing(update) ?? this.isFailing;
    this.steps.addUpdate(update);
    if (update.sessionUpdate !== "agent_message_chunk") return;
    const [position, { text }] = [transcript.entries.length, this.steps];
    if (position !== this.drafted?.position) {
      this.drafted?.draft.end();
      this.drafted = { draft: run.folder.draft(task.id, position), position, chars: 0 };
    }
    this.drafted.draft.add(text.slice(this.drafted.chars));
    this.drafted.chars = text.length;
  }

  private async decide(agent: Agent, asked: ToolCallUpdate): Promise<PermissionDecision> {
    const call = this.steps.addRequest(asked);
    await this.steps.write(agent.transcript);
    if (this.isCancelled) return "cancel";
    try {
      if (!this.withTools) throw new Refusal("the agent has no steps left", false);
      await authorizeToolCall(agent, call, this.cli.settings);
      return "allow";
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refusal = await reportRefusal(agent, call.kind ?? "tool", error);
      this.steps.refuse(call, this.refusal);
      return "reject";
    }
  }

  /** Records a reply only if the agent itself ended the turn, since the loop may treat that reply as the answer. */
  private async finish({ transcript }: Agent, { stopReason, usage: counted }: PromptResponse): Promise<undefined> {
    const { model, usageTracker } = this.cli;
    const usage = usageTracker.endTurn(counted);
    // Some CLIs end the turn when a request is refused, and no CLI tells its model the reason.
    const refusal = stopReason === "cancelled" || this.steps.text.trim() === "" ? this.refusal : undefined;
    const finish = FINISHES[stopReason];
    if (finish && refusal === undefined) {
      await transcript.add({ kind: "reply", model, parts: this.steps.parts, finish, usage });
      return;
    }
    await transcript.add({ kind: "spending", usage });
    if (refusal !== undefined && this.withTools)
      await transcript.add({ kind: "note", reason: "refusal", text: refusal });
    else if (refusal === undefined && !this.isCancelled)
      throw new ModelFailure("refused", `${model} did not finish its turn (${stopReason}).`);
  }
}
