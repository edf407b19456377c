import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import { startChild, workflowInfo } from "@temporalio/workflow";
import { RUN_WORKFLOW, type RunInput, startOptions } from "../protocol/runs/activities.js";
import type { RunCall } from "../protocol/work/calls.js";

/** Starts a run's execution on the run's own queue, where the run's own worker takes it up. It outlives this execution. */
export async function startChildRun({ runId, revision }: RunCall, historyLimit: number): Promise<void> {
  const { taskQueue, memo } = workflowInfo();
  try {
    await startChild(RUN_WORKFLOW, {
      taskQueue: taskQueue.replace(/[^/]*$/, runId),
      args: [{ historyLimit } satisfies RunInput],
      ...startOptions(runId, "A workflow of the main agent"),
      memo: { ...memo, revision },
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}
