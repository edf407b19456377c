import { CancellationScope, isCancellation } from "@temporalio/workflow";
import { messageOf } from "../protocol/errors.js";
import type { Ending } from "../protocol/run.js";
import type { EndStatus } from "../protocol/status.js";
import { records } from "./activities.js";
import { Recorder } from "./recorder.js";
import { ScriptDriver } from "./script/driver.js";
import { Supervisor } from "./supervisor.js";

/** One pass over a run's script. It takes no input: the run's folder holds everything, the journal included. */
export async function run(): Promise<EndStatus> {
  const opened = await records.openRun();
  const recorder = new Recorder(opened.pass);
  const driver = new ScriptDriver(opened, new Supervisor(opened.limits, recorder), recorder);
  const ending = await driver
    .drive()
    .catch(
      (error): Ending => (isCancellation(error) ? { kind: "stopped" } : { kind: "failed", error: messageOf(error) }),
    );
  return CancellationScope.nonCancellable(async () => {
    await recorder.flush();
    return records.closeRun(ending);
  });
}
