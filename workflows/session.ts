import { condition, defineSignal, setHandler } from "@temporalio/workflow";
import { REST_SIGNAL, type RunInput } from "../protocol/runs/activities.js";
import type { Ending } from "../protocol/runs/run.js";
import { isSigned } from "../protocol/runs/signing.js";
import { MAIN } from "../protocol/sessions/channels.js";
import { isIdle, nextActivation } from "../protocol/sessions/state.js";
import { local } from "./activities.js";
import { execute, isHistoryFull, refuseForged } from "./execution.js";
import { Recorder } from "./recorder.js";
import type { Supervisor } from "./supervisor/supervisor.js";

/** Gives the main agent each message and each batch of notifications, one activation at a time. */
async function converse(supervisor: Supervisor, historyLimit: number): Promise<Ending | "idle" | undefined> {
  const { delegations, agents } = supervisor;
  const { state } = delegations;
  let isUnattended = false;
  setHandler(defineSignal<[boolean]>(REST_SIGNAL), (given) => {
    isUnattended = isSigned(given) && isIdle(state);
  });
  // Work that is being stopped may be all that stands between a spent budget and the next message's own.
  const isHalted = (): boolean => supervisor.halt !== undefined && Object.keys(state.stopping).length === 0;
  const isOver = (): boolean => isHalted() || isHistoryFull(historyLimit, delegations.finished > 0);
  for (;;) {
    const due = nextActivation(state);
    if (due !== undefined)
      delegations.record({ type: "stint.started", stint: due, spent: agents.allocator.total }, `stint/${due}`);
    const { turn, activation } = state;
    const budget = turn?.budget;
    if (turn) agents.setBudget(budget, turn.spentBefore);
    if (activation) {
      const step = { task: MAIN, label: "main agent", call: { kind: "agent", prompt: "", role: MAIN } } as const;
      delegations.launch({ id: MAIN, mode: "single", steps: [step], turn: turn?.id, followUp: activation });
    }
    delegations.reconcile();
    if (isOver()) return isHalted() ? supervisor.halt : undefined;
    await condition(
      () => isOver() || isUnattended || nextActivation(state) !== undefined || state.turn?.budget !== budget,
    );
    if (isUnattended && isIdle(state)) return "idle";
    isUnattended = false;
  }
}

/** A conversation with the main agent. It completes when it has nothing to do, and starts again with the next message. */
export async function session(input: RunInput): Promise<string> {
  refuseForged(input);
  const opened = await local.openSession();
  // The limit on jobs is for scripts. A server that the main agent has started must not hold up its next command.
  const limits = { ...opened.limits, maxJobs: Infinity };
  const { status } = await execute({ ...opened, ...input, limits }, new Recorder(opened.pass), (supervisor) =>
    converse(supervisor, input.historyLimit),
  );
  return status;
}
