import { ApplicationFailure, CancellationScope, CancelledFailure } from "@temporalio/workflow";
import type { ClosingReport } from "../protocol/runs/activities.js";
import type { RunInput } from "../protocol/runs/executions.js";
import { formatUsage } from "../protocol/work/usage.js";
import { local } from "./activities.js";
import { CallDispatcher } from "./call-dispatcher.js";
import { Execution } from "./execution.js";
import { Overview } from "./overview.js";
import { Recorder } from "./recorder.js";

type RunResult = Omit<ClosingReport, "causes"> & { cost: string };

/** Only a completed run completes its execution, so that the web UI shows no other as a success. */
function resultOf({ status, value, causes, ...totals }: ClosingReport): RunResult {
  const result = { status, value, cost: formatUsage(totals.usage), ...totals };
  if (status === "completed") return result;
  if (status === "stopped" && CancellationScope.current().consideredCancelled) throw new CancelledFailure("Stopped");
  const message = [`The run ${status === "partial" ? "is partial" : status}.`, ...causes].join("\n");
  const failure = ApplicationFailure.nonRetryable(message, status === "partial" ? "RunPartial" : "RunFailed", result);
  throw Object.assign(failure, { stack: "" });
}

/** The workflow of a run. It runs the script from its top. Its result is for the web UI: the full one is in the records. */
export async function run(input: RunInput): Promise<RunResult | undefined> {
  const execution = new Execution(input);
  const initial = await local.openRun();
  const overview = new Overview(initial);
  const recorder = new Recorder(initial.pass, (events) => overview.take(events));
  const report = await execution.run(initial, recorder, (supervisor) =>
    new CallDispatcher(initial, supervisor, recorder).drive(execution),
  );
  return report && resultOf(report);
}
