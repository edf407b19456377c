import {
  CancellationScope,
  defineSignal,
  isCancellation,
  makeContinueAsNewFunc,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { messageOf } from "../protocol/errors.js";
import type { RunInput } from "../protocol/runs/activities.js";
import { ORDERS_SIGNAL, type Order } from "../protocol/runs/orders.js";
import type { Ending } from "../protocol/runs/run.js";
import type { RunStatus } from "../protocol/runs/status.js";
import { local } from "./activities.js";
import { ScriptDriver } from "./driver.js";
import { Recorder } from "./recorder.js";
import { Supervisor } from "./supervisor/supervisor.js";

/** Runs a script from its top. The run's folder holds all that earlier executions did, so none of it is done again. */
export async function run({ historyLimit, gate }: RunInput): Promise<RunStatus> {
  const opened = await local.openRun();
  const recorder = new Recorder(opened.pass);
  const supervisor = new Supervisor({ ...opened, gate }, recorder);
  setHandler(defineSignal<[Order[]]>(ORDERS_SIGNAL), (orders) => supervisor.obey(orders));
  const ending = await new ScriptDriver(opened, supervisor, recorder)
    .drive(historyLimit)
    .catch(
      (error): Ending => (isCancellation(error) ? { kind: "stopped" } : { kind: "failed", error: messageOf(error) }),
    );
  supervisor.close();
  return CancellationScope.nonCancellable(async () => {
    await recorder.flush();
    if (ending) return local.closeRun(ending);
    return makeContinueAsNewFunc<typeof run>({ memo: workflowInfo().memo })({ historyLimit, gate: supervisor.gate });
  });
}
