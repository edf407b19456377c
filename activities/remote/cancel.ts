import { cancelRemoteTask } from "../../project/remote-agents/cancel.js";
import { messageOf } from "../../protocol/errors.js";
import { openMessageOf } from "../../protocol/work/remote-task.js";
import type { TaskContext } from "../tasks/context.js";

/**
 * Cancels the agent's remote task, if it has one. A task that has completed meanwhile, or may still be working, stays
 * open in the transcript, so that the agent's next attempt attaches to it and starts no other.
 */
export async function cancelRemoteWork({ run, transcript }: Pick<TaskContext, "run" | "transcript">): Promise<void> {
  const open = openMessageOf(transcript.entries);
  if (!open || open.hasFailed) return;
  const state = await cancelRemoteTask(run.setup.roles, open).catch((error: unknown) =>
    run.writer.warn(messageOf(error)),
  );
  if (state && state !== "completed") await transcript.add({ kind: "remote", step: "closed" });
}
