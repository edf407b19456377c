import { isFollowUp, type ToolCall, type TranscriptEntry, usageOf } from "../../protocol/work/transcript.js";
import { amountOf } from "../../protocol/work/usage.js";
import { ModelFailure } from "../models/failure.js";
import type { Model, ToolDeclaration } from "../models/model.js";
import { Suspension } from "../tasks/oversight.js";
import type { Conclusion, TaskContext } from "../tasks/task.js";
import type { Toolbox, ToolResult } from "../tools/toolbox.js";
import { compact, isNearlyFull, visibleEntries } from "./compaction.js";
import { nextMove, type Rules, repairText } from "./next-move.js";
import { ANSWER_TOOL } from "./schema.js";

interface Agent extends TaskContext {
  model: Model;
  toolbox: Toolbox;
  rules: Rules;
  /** It follows the settings, which a session may be continued with anew. */
  system: string;
}

function executeTool({ transcript, toolbox, rules }: Agent, call: ToolCall, position: string): Promise<ToolResult> {
  if (rules.schema && call.name === ANSWER_TOOL) {
    const { problem } = rules.schema.checkToolInput(call.input);
    return Promise.resolve({
      output: problem === undefined ? "Accepted." : repairText(problem),
      isError: problem !== undefined,
    });
  }
  if (transcript.stint.some((entry) => entry.kind === "note" && entry.reason === "step-limit")) {
    return Promise.resolve({ output: "Not run: you have no steps left.", isError: true });
  }
  return toolbox.execute(call, position);
}

async function takeMessages({ run, task, transcript }: Agent): Promise<void> {
  for (const order of run.orders.read()) {
    if (order.kind !== "send" || order.task !== task.id) continue;
    if (transcript.hasNote(order.id)) continue;
    await transcript.add({ kind: "note", reason: "message", text: order.text, order: order.id });
  }
}

function checkAllowance({ transcript, oversight }: Agent): void {
  const { upTo } = oversight.allowance;
  if (upTo && (amountOf(usageOf(transcript.entries), upTo.unit) ?? Infinity) > upTo.amount) {
    throw new Suspension({ reason: "allowance" });
  }
}

/** One model call: the next reply, or else the summary that makes room for it. */
async function callModel(agent: Agent, tools: ToolDeclaration[]): Promise<TranscriptEntry> {
  const { run, task, transcript, model, system } = agent;
  const visible = visibleEntries(transcript.conversation).map((entry) =>
    entry.kind === "start" ? { ...entry, system } : entry,
  );
  const draft = run.folder.isSession ? run.folder.draft(task.id, transcript.entries.length) : undefined;
  if (isNearlyFull(visible, model)) return compact(visible, model);
  try {
    return await model.ask(visible, tools, draft);
  } catch (error) {
    const hasSteps = visible.some(({ kind }) => kind === "reply") || visible.filter(isFollowUp).length > 1;
    if (error instanceof ModelFailure && error.kind === "overflow" && hasSteps) return compact(visible, model);
    throw error;
  }
}

/** Takes the agent from wherever its transcript stands to its answer. Each step is on disk before the next begins. */
export async function runLoop(agent: Agent): Promise<Conclusion> {
  const { transcript, toolbox, rules, oversight } = agent;
  const answerTools = rules.schema ? [rules.schema.tool] : [];
  let hasCalled = false;
  const beforeStep = (): void => {
    oversight.checkpoint();
    if (hasCalled && oversight.allowance.isProbe) throw new Suspension({ reason: "allowance" });
  };
  for (;;) {
    oversight.progress();
    const next = transcript.nextToolCall();
    if (next) {
      if (next.call.name !== ANSWER_TOOL) beforeStep();
      const result = await executeTool(agent, next.call, next.position);
      await transcript.add({ kind: "tool", callId: next.call.id, name: next.call.name, ...result });
      continue;
    }
    await takeMessages(agent);
    const move = nextMove(transcript.stint, rules);
    if (move.kind === "finish") return move.result;
    if (move.kind === "tell") {
      await transcript.add({ kind: "note", reason: move.reason, text: move.text });
    } else {
      beforeStep();
      checkAllowance(agent);
      await transcript.add(
        await callModel(agent, move.withTools ? [...toolbox.declarations, ...answerTools] : answerTools),
      );
      hasCalled = true;
    }
  }
}
