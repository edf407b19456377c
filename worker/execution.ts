import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from "@temporalio/client";
import { messageOf } from "../protocol/errors.js";
import { captionOf, REST_SIGNAL, type RunInput } from "../protocol/runs/activities.js";
import { ORDERS_SIGNAL, type Order } from "../protocol/runs/orders.js";
import type { Ending } from "../protocol/runs/run.js";

export interface ExecutionPlan {
  workflow: string;
  runId: string;
  name: string;
  taskQueue: string;
  build: string;
  revision: number;
  historyLimit: number;
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

/** The Temporal execution of a run or a session, as its worker sees it. */
export class Execution {
  private readonly plan: ExecutionPlan;
  private readonly relayed = new Set<string>();
  private isOurs = false;

  constructor(plan: ExecutionPlan) {
    this.plan = plan;
  }

  /**
   * Makes sure that the run has an execution which this build can replay. One that is missing, or is another build's
   * or revision's, is replaced: the new one gets the finished work from the journal. Gives an ending if the execution has
   * closed without writing one.
   */
  async tend(client: Client): Promise<Ending | undefined> {
    const { runId, build, revision } = this.plan;
    const found = await this.describe(client);
    const status =
      found?.memo?.["build"] === build && found.memo["revision"] === revision ? found.status.name : undefined;
    if (status === undefined || (status !== "RUNNING" && !this.isOurs)) await this.start(client);
    else if (status === "TERMINATED" || status === "CANCELLED") return { kind: "stopped" };
    else if (status === "FAILED" || status === "TIMED_OUT") {
      const cause: unknown = await client.workflow.getHandle(runId).result().catch(rootCause);
      return { kind: "failed", error: `The run's workflow failed: ${messageOf(cause)}` };
    }
    this.isOurs = true;
    return undefined;
  }

  /** Signals the orders that this worker has not yet passed on. An execution that starts later reads them by itself. */
  async relay(client: () => Client, orders: Order[]): Promise<void> {
    const fresh = orders.filter(({ id }) => !this.relayed.has(id));
    if (fresh.length === 0) return;
    await client().workflow.getHandle(this.plan.runId).signal(ORDERS_SIGNAL, fresh);
    for (const { id } of fresh) this.relayed.add(id);
  }

  /** Tells a session that nobody is looking at it. It completes if it has nothing to do. */
  async offerRest(client: Client): Promise<void> {
    await client.workflow.getHandle(this.plan.runId).signal(REST_SIGNAL, true);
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
    const { workflow, runId, name, taskQueue, build, revision, historyLimit } = this.plan;
    await client.workflow.start(workflow, {
      workflowId: runId,
      taskQueue,
      workflowIdConflictPolicy: "TERMINATE_EXISTING",
      args: [{ historyLimit } satisfies RunInput],
      memo: { build, revision },
      ...captionOf(runId, name),
    });
  }
}
