import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from "@temporalio/client";
import { messageOf } from "../../protocol/errors.js";
import { REST_SIGNAL, type RunInput, startOptions } from "../../protocol/runs/activities.js";
import { CONTROL_UPDATE, type ControlMessage } from "../../protocol/runs/control.js";
import type { Ending } from "../../protocol/runs/run.js";

export interface ExecutionPlan {
  workflow: string;
  runId: string;
  name: string;
  taskQueue: string;
  build: string;
  revision: number;
  /** The project's folder. The history of a copy, or from before a move, holds another place's results and paths. */
  project: string;
  historyLimit: number;
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

/** Past this many events, running the script again from its journal is quicker than a replay. */
const SHORT_HISTORY = 1000;

/** Temporal would take minutes to give up on a workflow task that was in hand during a crash. */
function isQuickToTakeOver({ historyLength, raw }: WorkflowExecutionDescription): boolean {
  return historyLength <= SHORT_HISTORY && !raw.pendingWorkflowTask?.startedTime;
}

/** The Temporal execution of a run or a session, as its worker sees it. */
export class Execution {
  /** A worker or the engine may have died since the last look. */
  hasCrashed = true;
  private readonly plan: ExecutionPlan;
  private readonly relayed = new Set<string>();
  private isOurs = false;

  constructor(plan: ExecutionPlan) {
    this.plan = plan;
  }

  /**
   * Makes sure that the run has an execution which this build can replay. One that is missing, is another build's,
   * revision's or project's, or is slow to take over, is replaced: the new one gets the finished work from the journal. Gives an
   * ending if the execution has closed without writing one.
   */
  async tend(client: Client): Promise<Ending | undefined> {
    const { runId } = this.plan;
    const found = await this.describe(client);
    const fits = Object.entries(this.memo()).every(([key, value]) => found?.memo?.[key] === value);
    const status = fits ? found?.status.name : undefined;
    const isUsable = status === "RUNNING" ? !this.hasCrashed || (found && isQuickToTakeOver(found)) : this.isOurs;
    if (status === undefined || !isUsable) await this.start(client);
    else if (status === "TERMINATED" || status === "CANCELLED") return { kind: "stopped" };
    else if (status === "FAILED" || status === "TIMED_OUT") {
      const cause: unknown = await client.workflow.getHandle(runId).result().catch(rootCause);
      return { kind: "failed", error: `The run's workflow failed: ${messageOf(cause)}` };
    }
    this.isOurs = true;
    this.hasCrashed = false;
    return undefined;
  }

  /** Signals the controls that this worker has not yet passed on. An execution that starts later reads them by itself. */
  async relay(client: () => Client, controls: ControlMessage[]): Promise<void> {
    const fresh = controls.filter(({ id }) => !this.relayed.has(id));
    if (fresh.length === 0) return;
    await client().workflow.getHandle(this.plan.runId).signal(CONTROL_UPDATE, fresh);
    for (const { id } of fresh) this.relayed.add(id);
  }

  /** Tells a session that nobody is looking at it. It completes if it has nothing to do. */
  async offerRest(client: Client): Promise<void> {
    await client.workflow.getHandle(this.plan.runId).signal(REST_SIGNAL, true);
  }

  private memo(): Record<string, unknown> {
    const { build, revision, project } = this.plan;
    return { build, revision, project };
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
    const { workflow, runId, name, taskQueue, historyLimit } = this.plan;
    await client.workflow.start(workflow, {
      taskQueue,
      workflowIdConflictPolicy: "TERMINATE_EXISTING",
      args: [{ historyLimit } satisfies RunInput],
      memo: this.memo(),
      ...startOptions(runId, name),
    });
  }
}
