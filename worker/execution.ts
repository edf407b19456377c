import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from "@temporalio/client";
import { RUN_WORKFLOW } from "../protocol/activities.js";
import { messageOf } from "../protocol/errors.js";
import type { Ending } from "../protocol/run.js";

export interface ExecutionPlan {
  runId: string;
  name: string;
  taskQueue: string;
  build: string;
  pass: number;
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

/** The run's Temporal execution, as its worker sees it. */
export class Execution {
  private readonly plan: ExecutionPlan;
  private isOurs = false;

  constructor(plan: ExecutionPlan) {
    this.plan = plan;
  }

  /**
   * Makes sure that the run has an execution which this build can replay. One that is missing, or is another build's
   * or pass's, is replaced: the new one gets the finished work from the journal. Gives an ending if the execution has
   * closed without writing one.
   */
  async tend(client: Client): Promise<Ending | undefined> {
    const { runId, build, pass } = this.plan;
    const found = await this.describe(client);
    const status = found?.memo?.["build"] === build && found.memo["pass"] === pass ? found.status.name : undefined;
    if (status === undefined || (status !== "RUNNING" && !this.isOurs)) await this.start(client);
    else if (status === "TERMINATED" || status === "CANCELLED") return { kind: "stopped" };
    else if (status === "FAILED" || status === "TIMED_OUT") {
      const cause: unknown = await client.workflow.getHandle(runId).result().catch(rootCause);
      return { kind: "failed", error: `The run's workflow failed: ${messageOf(cause)}` };
    }
    this.isOurs = true;
    return undefined;
  }

  private async describe(client: Client): Promise<WorkflowExecutionDescription | undefined> {
    try {
      return await client.workflow.getHandle(this.plan.runId).describe();
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  private async start(client: Client): Promise<void> {
    const { runId, name, taskQueue, build, pass } = this.plan;
    await client.workflow.start(RUN_WORKFLOW, {
      workflowId: runId,
      taskQueue,
      workflowIdConflictPolicy: "TERMINATE_EXISTING",
      memo: { build, pass },
      staticSummary: name,
    });
  }
}
