import { condition, defineSignal, setHandler } from "@temporalio/workflow";
import { REST_SIGNAL, type RunInput } from "../protocol/runs/activities.js";
import type { Ending } from "../protocol/runs/run.js";
import { isGenuine } from "../protocol/runs/signing.js";
import { MAIN } from "../protocol/sessions/channels.js";
import { canRest, nextStint } from "../protocol/sessions/state.js";
import { local } from "./activities.js";
import { execute, isHistoryFull, refuseForged } from "./execution.js";
import { Recorder } from "./recorder.js";
import type { Supervisor } from "./supervisor/supervisor.js";

/** Gives the main agent each message and each batch of notifications, one stint at a time. */
async function converse(supervisor: Supervisor, historyLimit: number): Promise<Ending | "idle" | undefined> {
  const { flock, agents } = supervisor;
  const { state } = flock;
  let isUnattended = false;
  setHandler(defineSignal<[boolean]>(REST_SIGNAL), (given) => {
    isUnattended = isGenuine(given) && canRest(state);
  });
  // Work that is being stopped may be all that stands between a spent budget and the next message's own.
  const isHalted = (): boolean => supervisor.halt !== undefined && Object.keys(state.stopping).length === 0;
  const isOver = (): boolean => isHalted() || isHistoryFull(historyLimit, flock.finished > 0);
  for (;;) {
    const due = nextStint(state);
    if (due !== undefined)
      flock.record({ type: "stint.started", stint: due, spent: agents.purse.total }, `stint/${due}`);
    const { turn, stint } = state;
    const budget = turn?.budget;
    if (turn) agents.limit(budget, turn.spentBefore);
    if (stint) {
      const step = { task: MAIN, label: "main agent", call: { kind: "agent", prompt: "", role: MAIN } } as const;
      flock.launch({ id: MAIN, mode: "single", steps: [step], turn: turn?.id, followUp: stint });
    }
    flock.reconcile();
    if (isOver()) return isHalted() ? supervisor.halt : undefined;
    await condition(() => isOver() || isUnattended || nextStint(state) !== undefined || state.turn?.budget !== budget);
    if (isUnattended && canRest(state)) return "idle";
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
