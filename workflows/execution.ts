import {
  ApplicationFailure,
  CancellationScope,
  defineSignal,
  isCancellation,
  makeContinueAsNewFunc,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { messageOf } from "../protocol/errors.js";
import type { Opened, RunInput } from "../protocol/runs/activities.js";
import { CONTROL_UPDATE, type ControlMessage } from "../protocol/runs/control.js";
import type { Ending } from "../protocol/runs/run.js";
import { isSigned } from "../protocol/runs/signing.js";
import type { RunStatus } from "../protocol/runs/status.js";
import { local } from "./activities.js";
import type { Recorder } from "./recorder.js";
import { Supervisor } from "./supervisor/supervisor.js";

/** How far past its limit a history may grow while no task finishes. Without this, an execution could hand over for ever. */
const FRUITLESS_EVENTS = 2000;

/** Temporal terminates a workflow at 50 MB. */
const HISTORY_BYTES = 30_000_000;

export function isHistoryFull(historyLimit: number, hasFinishedWork: boolean): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength >= historyLimit + (hasFinishedWork ? 0 : FRUITLESS_EVENTS) || historySize >= HISTORY_BYTES;
}

/** Anyone who reaches the engine can start a workflow on a worker's queue. */
export function refuseForged(input: RunInput): void {
  if (!isSigned(input)) throw ApplicationFailure.nonRetryable("This start is not signed with our key.", "Refused");
}

/** Gives no ending if the history is full, and another execution should take over. A session may be `idle`. */
type Drive = (supervisor: Supervisor) => Promise<Ending | "idle" | undefined>;

export interface Closing {
  status: RunStatus | "idle";
  ending?: Ending;
}

/** One execution of a run or a session. The records hold all that earlier ones did, so none of it is done again. */
export async function execute(opened: Opened & RunInput, recorder: Recorder, drive: Drive): Promise<Closing> {
  const supervisor = new Supervisor(opened, recorder);
  setHandler(defineSignal<[ControlMessage[]]>(CONTROL_UPDATE), (controls) => {
    if (isSigned(controls)) supervisor.apply(controls.filter(({ pass }) => pass === opened.pass));
  });
  const ending = await drive(supervisor).catch(
    (error): Ending => (isCancellation(error) ? { kind: "stopped" } : { kind: "failed", error: messageOf(error) }),
  );
  supervisor.close();
  recorder.close();
  return CancellationScope.nonCancellable(async () => {
    if (ending === "idle") return local.rest().then(() => ({ status: ending }));
    if (ending) return { status: await local.closeRun(ending), ending };
    const next: RunInput = { historyLimit: opened.historyLimit, rateLimiters: supervisor.agents.rateLimiterStates };
    return makeContinueAsNewFunc({ memo: workflowInfo().memo })(next);
  });
}
