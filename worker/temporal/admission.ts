import { ApplicationFailure } from "@temporalio/common";
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { TASK_ACTIVITIES } from "../../protocol/runs/activities.js";
import { isSigned } from "../../protocol/runs/signing.js";

/** Anyone who reaches the engine can put an activity on a worker's queue. Only the run's own signed tasks are taken. */
export function admitOnly(runId: () => string): ActivityInterceptorsFactory {
  return ({ info }) => ({
    inbound: {
      execute(input, next) {
        const isOurs =
          info.workflowExecution?.workflowId === runId() &&
          (info.isLocal || (Object.hasOwn(TASK_ACTIVITIES, info.activityType) && isSigned(input.args[0]))) &&
          input.args.every(isSigned);
        if (!isOurs) throw ApplicationFailure.nonRetryable("This activity is not signed with our key.", "Refused");
        return next(input);
      },
    },
  });
}
