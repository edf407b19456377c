import { completedWith } from "../../protocol/work/calls.js";
import { usageOf } from "../../protocol/work/transcript.js";
import { amountOf } from "../../protocol/work/usage.js";
import { haltedBy, runStopHooks } from "../hooks/agent-hooks.js";
import { nextAfterRewind } from "../reuse/rewound-replies.js";
import type { OutcomeWithoutUsage } from "../tasks/context.js";
import { Suspension } from "../tasks/task-control.js";
import { visibleEntries } from "./compaction.js";
import type { Agent, AgentDriver } from "./driver.js";
import { nextAction } from "./next-action.js";
import { ANSWER_TOOL } from "./schema.js";

async function addMessages({ run, task, transcript }: Agent): Promise<void> {
  for (const message of run.controlMessages.read()) {
    if (message.kind !== "send" || message.task !== task.id) continue;
    if (transcript.hasNote(message.id)) continue;
    await transcript.add({ kind: "note", reason: "message", text: message.text, order: message.id });
  }
}

function checkAllowance({ transcript, control }: Agent): void {
  const { upTo } = control.allowance;
  if (upTo && (amountOf(usageOf(transcript.entries), upTo.unit) ?? Infinity) > upTo.amount) {
    throw new Suspension({ reason: "allowance" });
  }
}

/** Sums up the conversation, as the user has asked. A summary that is on disk is not paid for again. */
export async function runCompaction(agent: Agent, driver: AgentDriver): Promise<OutcomeWithoutUsage> {
  const { transcript, control } = agent;
  while (!transcript.sinceLastPrompt.some(({ kind }) => kind === "compaction")) {
    if (!visibleEntries(transcript.conversation).some(({ kind }) => kind === "reply"))
      return completedWith("There is nothing new to sum up.");
    control.progress();
    control.throwIfShouldStop();
    checkAllowance(agent);
    await driver.ask(false);
  }
  return completedWith("The conversation so far was summed up.");
}

/** Runs the agent from the end of its transcript until it answers. Each step is on disk before the next begins. */
export async function runLoop(agent: Agent, driver: AgentDriver): Promise<OutcomeWithoutUsage> {
  const { transcript, rules, control } = agent;
  let hasCalledModel = false;
  const beforeStep = (): void => {
    control.throwIfShouldStop();
    if (hasCalledModel && control.allowance.isProbe) throw new Suspension({ reason: "allowance" });
  };
  for (;;) {
    control.progress();
    const { last } = transcript;
    if (last?.kind === "tool" && last.halt !== undefined) return haltedBy(last.halt);
    const next = transcript.nextToolCall();
    if (next) {
      if (next.call.name !== ANSWER_TOOL) beforeStep();
      await driver.resolveToolCall(next);
      continue;
    }
    // Nothing may come between a call that is in a batch, or with a remote agent, and its reply, which is paid for already.
    const isCollecting = transcript.queuedCall !== undefined || driver.isAwaitingReply === true;
    if (!isCollecting) await addMessages(agent);
    const planned = nextAction(transcript.sinceLastPrompt, { ...rules, ...driver.rules });
    const action = planned.kind === "finish" ? await runStopHooks(agent, planned.result) : planned;
    if (action.kind === "finish") return action.result;
    if (action.kind === "note") {
      await transcript.add({ kind: "note", reason: action.reason, text: action.text });
      continue;
    }
    beforeStep();
    const known = isCollecting ? undefined : (nextAfterRewind(transcript) ?? (await driver.reuse?.find()));
    if (known) {
      await transcript.add(known);
      continue;
    }
    if (!isCollecting) checkAllowance(agent);
    await driver.ask(action.withTools);
    hasCalledModel = true;
  }
}
