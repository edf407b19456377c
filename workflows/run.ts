import { ApplicationFailure } from "@temporalio/workflow";
import type { RunInput } from "../protocol/runs/activities.js";
import type { RunReport } from "../protocol/runs/run.js";
import { headline } from "../protocol/text.js";
import { local } from "./activities.js";
import { ScriptDriver } from "./driver.js";
import { execute, refuseForged } from "./execution.js";
import { Overview } from "./overview.js";
import { Recorder } from "./recorder.js";

type Totals = Pick<RunReport, "agents" | "usage" | "phases"> & { status: string };

/** Runs a script from its top. Its result is for Temporal's web UI: the run's own is in its records. */
export async function run(input: RunInput): Promise<Totals> {
  refuseForged(input);
  const opened = await local.openRun();
  const overview = new Overview(opened);
  const recorder = new Recorder(opened.pass, (events) => overview.take(events));
  const { status, ending } = await execute({ ...opened, ...input }, recorder, (supervisor) =>
    new ScriptDriver(opened, supervisor, recorder).drive(input.historyLimit),
  );
  const { agents, usage, phases } = overview.report("running");
  const totals = { status, agents, usage, phases };
  if (status !== "failed") return totals;
  const cause = ending?.kind === "failed" ? headline(ending.error, 1000) : "No agent succeeded.";
  throw Object.assign(ApplicationFailure.nonRetryable(cause, "RunFailed", totals), { stack: "" });
}
