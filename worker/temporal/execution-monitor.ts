import type { Client, WorkflowExecutionDescription } from "@temporalio/client";
import { describeExecution, startExecution, terminateExecution } from "../../engine/executions.js";
import { messageOf } from "../../protocol/errors.js";
import type { ExecutionPlan } from "../../protocol/runs/executions.js";
import type { Ending } from "../../protocol/runs/run.js";

/** Past this many events in Temporal's history, running the script again from its journal is quicker than a replay. */
const SHORT_HISTORY = 1000;
/** The events of an execution that no worker has touched, such as a child that a session has just started. */
const UNSTARTED_HISTORY = 2;

const CHANGES: Record<keyof ExecutionPlan["memo"], string> = {
  build: "another version of stepflow has resumed the run",
  revision: "the run was resumed with changes",
  project: "the project was moved or copied",
};

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

/** Keeps one execution of a run or a session open in Temporal. */
export class ExecutionMonitor {
  /** A worker or the engine may have died since the last check. */
  hasCrashed = true;
  private readonly plan: ExecutionPlan;
  private readonly client: () => Client;
  private readonly mayReplay: boolean;
  private readonly checkLeases: () => Promise<void>;
  private hasAdoptedExecution = false;
  /** The journal's length when a workflow task last failed. */
  private failedAt: number | undefined;

  constructor(plan: ExecutionPlan, client: () => Client, mayReplay: boolean, checkLeases: () => Promise<void>) {
    this.plan = plan;
    this.client = client;
    this.mayReplay = mayReplay;
    this.checkLeases = checkLeases;
  }

  /** The task queue of an open execution that this worker can take over, if there is one. */
  async queueToTakeOver(): Promise<string | undefined> {
    const found = await describeExecution(this.client(), this.plan.runId);
    return found?.status.name === "RUNNING" && !this.whyUnusable(found) ? found.taskQueue : undefined;
  }

  /**
   * Makes sure that the run has an execution which this worker can continue. A new one gets the finished work from the
   * journal. Returns an ending if the workflow cannot record one itself.
   */
  async ensureExecution(taskQueue: string, journalLength: number): Promise<Ending | undefined> {
    const found = await describeExecution(this.client(), this.plan.runId);
    // After a freeze, the execution that was found may be that of the worker which has taken over.
    await this.checkLeases();
    if (found?.status.name === "RUNNING") {
      const failure = this.hasAdoptedExecution && !this.hasCrashed ? await this.taskFailureOf(found) : undefined;
      // A stranger's payload can fail a task once. If the next execution fails at the same point, the run does.
      if (failure !== undefined && this.failedAt === journalLength)
        return { kind: "failed", error: `The run's workflow failed: ${failure}` };
      if (failure !== undefined) this.failedAt = journalLength;
      const reason = this.whyUnusable(found) ?? (found.taskQueue === taskQueue ? undefined : "its worker has died");
      if (reason || failure !== undefined) await this.replace(reason ?? "a workflow task has failed", taskQueue);
    } else if (found && this.hasAdoptedExecution && !this.changeOf(found)) {
      return this.endingOf(found);
    } else {
      await startExecution(this.client(), this.plan, taskQueue);
    }
    this.hasAdoptedExecution = true;
    this.hasCrashed = false;
    return undefined;
  }

  private changeOf({ memo }: WorkflowExecutionDescription): string | undefined {
    const keys = Object.keys(CHANGES) as (keyof typeof CHANGES)[];
    const changed = keys.find((key) => memo?.[key] !== this.plan.memo[key]);
    return changed && CHANGES[changed];
  }

  private whyUnusable(found: WorkflowExecutionDescription): string | undefined {
    const { historyLength, raw } = found;
    const isShort = historyLength <= (this.mayReplay ? SHORT_HISTORY : UNSTARTED_HISTORY);
    // Temporal would take minutes to give up on a workflow task that was in progress during a crash.
    const isSlow = !isShort || Boolean(raw.pendingWorkflowTask?.startedTime);
    return this.changeOf(found) ?? (this.hasCrashed && isSlow ? "the run has crashed" : undefined);
  }

  private async replace(reason: string, taskQueue: string): Promise<void> {
    const text = `Replaced, because ${reason}. The next execution goes on from the run's journal, and repeats no finished work. To open it: stepflow ui ${this.plan.runId}`;
    // If the start fails, the next check must not take this for a stop from outside.
    this.hasAdoptedExecution = false;
    await terminateExecution(this.client(), this.plan.runId, text);
    await startExecution(this.client(), this.plan, taskQueue);
  }

  /** Why the pending workflow task has failed, if it has. Temporal would retry it for ever. */
  private async taskFailureOf({ raw, runId: executionId }: WorkflowExecutionDescription): Promise<string | undefined> {
    if ((raw.pendingWorkflowTask?.attempt ?? 1) === 1) return undefined;
    const { namespace, runId: workflowId } = this.plan;
    const request = { namespace, execution: { workflowId, runId: executionId }, maximumPageSize: 50 };
    const { history } = await this.client().workflowService.getWorkflowExecutionHistoryReverse(request);
    const event = history?.events?.find((one) => one.workflowTaskFailedEventAttributes);
    return event?.workflowTaskFailedEventAttributes?.failure?.message ?? undefined;
  }

  private async endingOf({ status }: WorkflowExecutionDescription): Promise<Ending | undefined> {
    if (status.name === "TERMINATED" || status.name === "CANCELLED") return { kind: "stopped" };
    if (status.name !== "FAILED" && status.name !== "TIMED_OUT") return undefined;
    const cause: unknown = await this.client().workflow.getHandle(this.plan.runId).result().catch(rootCause);
    return { kind: "failed", error: `The run's workflow failed: ${messageOf(cause)}` };
  }
}
