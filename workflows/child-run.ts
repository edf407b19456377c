import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import { startChild } from "@temporalio/workflow";
import { startOptions } from "../protocol/runs/executions.js";
import type { RunCall } from "../protocol/work/calls.js";
import { local } from "./activities.js";
import { isSearchable } from "./search-attributes.js";

/** Starts a session's run on a task queue of its own, which the run's worker then polls. The run outlives this execution. */
export async function startChildRun({ runId }: RunCall): Promise<void> {
  const plan = await local.planChildRun(runId);
  if (!plan) return;
  try {
    await startChild(plan.workflow, {
      ...startOptions(plan, isSearchable()),
      taskQueue: `stepflow/${runId}`,
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}
