import { usageOf } from "../../protocol/work/transcript.js";
import { amountOf } from "../../protocol/work/usage.js";
import type { Conclusion } from "../tasks/task.js";
import { Suspension } from "../tasks/task-control.js";
import type { Agent, Driver } from "./driver.js";
import { nextMove } from "./next-move.js";
import { ANSWER_TOOL } from "./schema.js";
import { nextAfterRewind } from "./stored-replies.js";

async function takeMessages({ run, task, transcript }: Agent): Promise<void> {
  for (const message of run.controls.read()) {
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

/** Runs the agent from the end of its transcript until it answers. Each step is on disk before the next begins. */
export async function runLoop(agent: Agent, driver: Driver): Promise<Conclusion> {
  const { transcript, rules, control } = agent;
  let hasCalled = false;
  const beforeStep = (): void => {
    control.checkpoint();
    if (hasCalled && control.allowance.isProbe) throw new Suspension({ reason: "allowance" });
  };
  for (;;) {
    control.progress();
    const next = transcript.nextToolCall();
    if (next) {
      if (next.call.name !== ANSWER_TOOL) beforeStep();
      await driver.finishCall(next);
      continue;
    }
    await takeMessages(agent);
    const move = nextMove(transcript.activation, rules);
    if (move.kind === "finish") return move.result;
    const known =
      move.kind === "tell"
        ? ({ kind: "note", reason: move.reason, text: move.text } as const)
        : nextAfterRewind(transcript);
    if (known) {
      await transcript.add(known);
    } else if (move.kind === "ask") {
      beforeStep();
      checkAllowance(agent);
      await driver.ask(move.withTools);
      hasCalled = true;
    }
  }
}
