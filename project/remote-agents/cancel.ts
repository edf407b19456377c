import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../protocol/errors.js";
import { isTerminal, type TaskState } from "../../protocol/runs/status.js";
import { findRole } from "../../protocol/setup/role-names.js";
import type { Role } from "../../protocol/setup/roles.js";
import { headline } from "../../protocol/text.js";
import { type OpenMessage, openMessageOf } from "../../protocol/work/remote-task.js";
import type { RunFolder } from "../records/run-folder.js";
import { agentOf } from "./access.js";
import type { RemoteConnection } from "./connection.js";
import { hasFault } from "./errors.js";

const TIMEOUT_MS = 10_000;
const POLL_MS = 250;

/** A message that was not acknowledged is looked for. Sending it again to learn its task's id could start the work. */
async function cancel(connection: RemoteConnection, open: OpenMessage, signal: AbortSignal): Promise<TaskState> {
  let id = open.task?.taskId;
  while ((id ??= (await connection.find(open.messageId, signal))?.id) === undefined)
    await sleep(POLL_MS, undefined, { signal });
  let task = await connection.cancel(id, signal).catch(async (error: unknown) => {
    const now = hasFault(error, "refused") ? await connection.get(id, signal) : undefined;
    if (now && isTerminal(now.state)) return now;
    throw error;
  });
  for (; !isTerminal(task.state); task = await connection.get(id, signal)) await sleep(POLL_MS, undefined, { signal });
  return task.state;
}

/** Cancels the message's task, and resolves with the state in which that has ended. Rejects if it may still be working. */
export async function cancelRemoteTask(roles: readonly Role[], open: OpenMessage): Promise<TaskState> {
  const { RemoteConnection } = await import("./connection.js");
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  let connection: RemoteConnection | undefined;
  try {
    const agent = agentOf(roles, open);
    connection = await RemoteConnection.open(agent, signal);
    return await cancel(connection, open, signal).catch((error: unknown) => {
      if (hasFault(error, "unknown-task") && agent.endpoint === open.endpoint) return "canceled";
      throw error;
    });
  } catch (error) {
    const { task, messageId, endpoint } = open;
    const name = task ? `The remote task ${headline(task.taskId, 200)}` : `The task of the message ${messageId}`;
    const silence = task ? "It has not confirmed the cancellation." : "The agent has not said which task that is.";
    throw new Error(`${name} at ${endpoint} may still be working. ${signal.aborted ? silence : messageOf(error)}`);
  } finally {
    await connection?.close();
  }
}

function openMessagesOf(folder: RunFolder, roles: readonly Role[]): OpenMessage[] {
  const remote = roles.filter((role) => role.remote);
  const tasks = (remote.length > 0 ? folder.events().entries : []).flatMap((event) =>
    event.type === "task.submitted" && event.role !== undefined && findRole(remote, event.role) ? [event.task] : [],
  );
  return [...new Set(tasks)]
    .flatMap((task) => openMessageOf(folder.transcript(task)) ?? [])
    .filter(({ hasFailed }) => !hasFailed);
}

/** Cancels the run's remote tasks. Their transcripts stay as they are, so that a later pass collects any that completed. */
export async function cancelRemoteTasks(folder: RunFolder, warn: (text: string) => unknown): Promise<void> {
  const { roles } = folder.setup();
  const cancelling = openMessagesOf(folder, roles).map((open) =>
    cancelRemoteTask(roles, open).catch((error: unknown) =>
      warn(`${messageOf(error)} To try again: stepflow stop ${folder.runId}`),
    ),
  );
  await Promise.all(cancelling);
}
