import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineUpdate,
  isCancellation,
  makeContinueAsNewFunc,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import { messageOf } from "../protocol/errors.js";
import type { ClosingReport, ExecutionState } from "../protocol/runs/activities.js";
import { CONTROL_UPDATE, type ControlMessage, type ControlResult } from "../protocol/runs/control.js";
import type { RunInput } from "../protocol/runs/executions.js";
import type { Ending } from "../protocol/runs/run.js";
import { isSigned } from "../protocol/runs/signing.js";
import { local } from "./activities.js";
import type { Recorder } from "./recorder.js";
import { publishStatus } from "./search-attributes.js";
import { Supervisor } from "./supervisor/supervisor.js";

/** How far past its limit a history may grow while no task finishes. Without this, a run could continue as new for ever. */
const EVENTS_WITHOUT_PROGRESS = 2000;

/** Temporal terminates a workflow at 50 MB. */
const HISTORY_BYTES = 30_000_000;

/** Temporal allows an execution 2,000 Updates. */
const MAX_UPDATES = 1500;

/** Gives no ending if the history is full, and another execution should take over. A session may be `idle`. */
type Drive = (supervisor: Supervisor) => Promise<Ending | "idle" | undefined>;

/** Anyone who reaches the engine can start a workflow on a worker's queue, or send it an Update. */
function refuseForged(input: unknown, what = "start"): void {
  if (!isSigned(input)) throw ApplicationFailure.nonRetryable(`This ${what} is not signed with our key.`, "Refused");
}

/** One execution of a run or a session. The records hold all that earlier executions did, so none of it is done again. */
export class Execution {
  private readonly input: RunInput;
  private supervisor: Supervisor | undefined;
  private updates = 0;

  /** Must be called before the workflow first waits, since Temporal rejects an Update that has no handler. */
  constructor(input: RunInput) {
    refuseForged(input);
    this.input = input;
    setHandler(
      defineUpdate<ControlResult[], [ControlMessage[]]>(CONTROL_UPDATE),
      (messages) => this.control(messages),
      {
        validator: (messages) => refuseForged(messages, "Update"),
      },
    );
  }

  isHistoryFull(hasFinishedWork: boolean): boolean {
    const { historyLength, historySize } = workflowInfo();
    const limit = this.input.historyLimit + (hasFinishedWork ? 0 : EVENTS_WITHOUT_PROGRESS);
    return historyLength >= limit || historySize >= HISTORY_BYTES || this.updates >= MAX_UPDATES;
  }

  /** Drives the work to its ending and has that recorded. Returns nothing for an idle session. */
  async run(initial: ExecutionState, recorder: Recorder, drive: Drive): Promise<ClosingReport | undefined> {
    const supervisor = new Supervisor({ ...initial, rateLimiters: this.input.rateLimiters }, recorder);
    this.supervisor = supervisor;
    const ending = await drive(supervisor).catch(
      (error): Ending => (isCancellation(error) ? { kind: "stopped" } : { kind: "failed", error: messageOf(error) }),
    );
    supervisor.close();
    recorder.close();
    return CancellationScope.nonCancellable(async () => {
      if (ending === "idle") return local.releaseWorker().then(() => undefined);
      if (!ending) {
        const next: RunInput = { ...this.input, rateLimiters: supervisor.agents.rateLimiterStates };
        return makeContinueAsNewFunc({ memo: workflowInfo().memo })(next);
      }
      const report = await local.closeRun(ending);
      publishStatus(report.status);
      // Temporal has no state for a pause, so the worker terminates the execution, with the pause as the reason.
      if (report.status === "paused") await condition(() => false);
      return report;
    });
  }

  private async control(messages: ControlMessage[]): Promise<ControlResult[]> {
    this.updates++;
    await condition(() => this.supervisor !== undefined);
    return this.supervisor?.apply(messages) ?? [];
  }
}
