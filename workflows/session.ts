import { condition, defineSignal, setHandler } from "@temporalio/workflow";
import { NO_VIEWER_SIGNAL, type RunInput } from "../protocol/runs/executions.js";
import type { Ending } from "../protocol/runs/run.js";
import { isSigned } from "../protocol/runs/signing.js";
import { MAIN } from "../protocol/sessions/channels.js";
import { isIdle, nextActivation } from "../protocol/sessions/state.js";
import { local } from "./activities.js";
import { Execution } from "./execution.js";
import { Recorder } from "./recorder.js";
import type { Supervisor } from "./supervisor/supervisor.js";

/** Gives the main agent each message and each batch of notifications, one activation at a time. */
async function runConversation(supervisor: Supervisor, execution: Execution): Promise<Ending | "idle" | undefined> {
  const { delegations, agents } = supervisor;
  const { state } = delegations;
  let mayLeave = false;
  setHandler(defineSignal<[boolean]>(NO_VIEWER_SIGNAL), (given) => {
    mayLeave = isSigned(given) && isIdle(state);
  });
  // A spent budget does not pause the session while tasks are being stopped: the next message has its own budget.
  const isHalted = (): boolean => supervisor.halt !== undefined && Object.keys(state.stopping).length === 0;
  const isOver = (): boolean => isHalted() || execution.isHistoryFull(delegations.finished > 0);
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
    await condition(() => isOver() || mayLeave || nextActivation(state) !== undefined || state.turn?.budget !== budget);
    if (mayLeave && isIdle(state)) return "idle";
    mayLeave = false;
  }
}

/** The workflow of a session. It completes when idle, and the next message starts a new execution. */
export async function session(input: RunInput): Promise<string> {
  const execution = new Execution(input);
  const initial = await local.openSession();
  // The limit on jobs is for scripts. A server that the main agent has started must not hold up its next command.
  const limits = { ...initial.limits, maxJobs: Infinity };
  const report = await execution.run({ ...initial, limits }, new Recorder(initial.pass), (supervisor) =>
    runConversation(supervisor, execution),
  );
  return report?.status ?? "idle";
}
