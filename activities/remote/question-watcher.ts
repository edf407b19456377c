// While a person is asked, the remote task may move on: its question times out, or its operator answers or cancels it.
import { agentOf } from "../../project/remote-agents/access.js";
import { hasFault } from "../../project/remote-agents/errors.js";
import { completedWith } from "../../protocol/work/calls.js";
import { openMessageOf } from "../../protocol/work/remote-task.js";
import type { TaskResult } from "../../protocol/work/tasks.js";
import type { RunContext } from "../run-context.js";
import { pollDelay, sleepUnlessStopped, suspendedBy, type TaskControl } from "../tasks/task-control.js";
import { isAsking } from "./questions.js";

const POLL_MS = { shortest: 1000, longest: 30_000 };
const REQUEST_MS = 5000;

/** A server that cannot say is taken to be asking still. The agent meets its error when it sends the answer. */
async function hasMovedOn(run: RunContext, task: string, stop: AbortSignal): Promise<boolean> {
  const open = openMessageOf(run.folder.transcript(task));
  if (!open?.task || !open.question) return true;
  const { RemoteConnection } = await import("../../project/remote-agents/connection.js");
  const signal = AbortSignal.any([stop, AbortSignal.timeout(REQUEST_MS)]);
  try {
    const connection = await RemoteConnection.open(agentOf(run.setup.roles, open), signal);
    const now = await connection.get(open.task.taskId, signal).finally(() => connection.close());
    return !isAsking(run, now, open.question);
  } catch (error) {
    return hasFault(error, "unknown-task");
  }
}

export async function watchQuestion(run: RunContext, task: string, control: TaskControl): Promise<TaskResult> {
  try {
    do await sleepUnlessStopped(control, pollDelay(control, POLL_MS));
    while (!(await hasMovedOn(run, task, control.signal)));
    return completedWith(null);
  } catch (error) {
    return suspendedBy(error);
  }
}
