// Starts and closes the Temporal executions of runs and sessions.
import { randomUUID } from "node:crypto";
import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from "@temporalio/client";
import { messageOf } from "../protocol/errors.js";
import { CONTROL_UPDATE, type ControlMessage, type ControlResult } from "../protocol/runs/control.js";
import { type ExecutionPlan, SEARCH_ATTRIBUTES, startOptions } from "../protocol/runs/executions.js";
import type { Ending } from "../protocol/runs/run.js";

type Command = NonNullable<
  Parameters<Client["workflowService"]["respondWorkflowTaskCompleted"]>[0]["commands"]
>[number];

/** The values of Temporal's `CommandType` that are used here. */
const COMMAND_TYPES = { fail: 5, cancel: 7, upsertSearchAttributes: 13 } as const;
const POLL_TIMEOUT_MS = 2500;

export function newTaskQueue(): string {
  return `stepflow/${randomUUID()}`;
}

export async function describeExecution(client: Client, id: string): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await client.workflow.getHandle(id).describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

export function causesOf(error: unknown): string {
  return messageOf(error) + (error instanceof Error && error.cause ? ` ${causesOf(error.cause)}` : "");
}

/** Starts an execution in place of any that is open. A cluster that lacks our search attributes gets one without them. */
export async function startExecution(client: Client, plan: ExecutionPlan, taskQueue: string): Promise<void> {
  const start = (isSearchable: boolean): Promise<unknown> =>
    client.workflow.start(plan.workflow, {
      ...startOptions(plan, isSearchable),
      taskQueue,
      workflowIdConflictPolicy: "TERMINATE_EXISTING",
    });
  await start(true).catch((error: unknown) => {
    if (!/search attribute/i.test(causesOf(error))) throw error;
    return start(false);
  });
}

export function sendControlUpdate(client: Client, id: string, messages: ControlMessage[]): Promise<ControlResult[]> {
  return client.workflow.getHandle(id).executeUpdate(CONTROL_UPDATE, { args: [messages] });
}

export type Closing = Extract<Ending, { kind: "stopped" | "failed" }>;

function commandsFor(closing: Closing, found: WorkflowExecutionDescription): Command[] {
  const status = { metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from(JSON.stringify(closing.kind)) };
  const upsert: Command = {
    commandType: COMMAND_TYPES.upsertSearchAttributes,
    upsertWorkflowSearchAttributesCommandAttributes: {
      searchAttributes: { indexedFields: { [SEARCH_ATTRIBUTES.status.name]: status } },
    },
  };
  const close: Command =
    closing.kind === "stopped"
      ? { commandType: COMMAND_TYPES.cancel, cancelWorkflowExecutionCommandAttributes: {} }
      : {
          commandType: COMMAND_TYPES.fail,
          failWorkflowExecutionCommandAttributes: {
            failure: { message: closing.error, applicationFailureInfo: { type: "RunFailed", nonRetryable: true } },
          },
        };
  return found.typedSearchAttributes.get(SEARCH_ATTRIBUTES.script) === undefined ? [close] : [upsert, close];
}

/** Takes the open execution's next workflow task, as a worker would, and answers it by closing the execution. */
async function answerNextTask(client: Client, { runId, namespace }: ExecutionPlan, closing: Closing): Promise<void> {
  const found = await describeExecution(client, runId);
  if (found?.status.name !== "RUNNING" || found.raw.pendingWorkflowTask?.startedTime)
    throw new Error("No workflow task can be taken.");
  const service = client.workflowService;
  await service.resetStickyTaskQueue({ namespace, execution: { workflowId: runId } });
  if (closing.kind === "stopped") await client.workflow.getHandle(runId).cancel();
  const { taskToken } = await client.withDeadline(Date.now() + POLL_TIMEOUT_MS, () =>
    service.pollWorkflowTaskQueue({ namespace, taskQueue: { name: found.taskQueue } }),
  );
  await service.respondWorkflowTaskCompleted({ namespace, taskToken, commands: commandsFor(closing, found) });
}

/**
 * Closes the execution of a run that has ended without its workflow, as cancelled or failed. Terminating it would show
 * neither. If there is no open execution that can be answered, a new one is started, only to be closed.
 */
export async function closeExecution(client: Client, plan: ExecutionPlan, closing: Closing): Promise<void> {
  if (closing.kind === "failed" && (await describeExecution(client, plan.runId))?.status.name === "FAILED") return;
  if (
    closing.kind === "stopped" &&
    (await answerNextTask(client, plan, closing).then(
      () => true,
      () => false,
    ))
  )
    return;
  await terminateExecution(client, plan.runId, `The run has ${closing.kind}. The next execution records that.`);
  await startExecution(client, plan, newTaskQueue());
  await answerNextTask(client, plan, closing);
}

/** Does nothing if no execution is open. The web UI shows `reason`. */
export async function terminateExecution(client: Client, id: string, reason: string): Promise<void> {
  try {
    await client.workflow.getHandle(id).terminate(reason);
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  }
}
