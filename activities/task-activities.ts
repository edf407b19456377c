import { messageOf } from "../protocol/errors.js";
import type { TaskActivities } from "../protocol/runs/activities.js";
import type { Outcome, WorktreeCall } from "../protocol/work/calls.js";
import type { Allowance, Task, TaskResult } from "../protocol/work/tasks.js";
import { INTEGRATION } from "../protocol/work/workspaces.js";
import { runAgent } from "./agent/task.js";
import { followRun } from "./delegation/follow-run.js";
import { runJob } from "./jobs/task.js";
import type { RunContext } from "./run-context.js";
import { runWorktreeStep } from "./script-calls.js";
import type { Attempts } from "./tasks/attempts.js";
import { basisOf, recordCall, workspaceKey } from "./tasks/changes.js";
import type { Conclusion, TaskContext } from "./tasks/context.js";
import { runTask } from "./tasks/task.js";

/** A merge changes the integration branch, and making a worktree again may bring it up to date with its base. */
async function recordWorktreeStep(run: RunContext, task: Task<WorktreeCall>): Promise<Outcome> {
  const { action, worktree } = task.call;
  const step = (): Promise<Outcome> => runWorktreeStep(run, task);
  const key = workspaceKey({ worktree });
  const isUpdate = action === "create" && task.unseen !== undefined;
  const changed = action === "merge" ? INTEGRATION : isUpdate ? key : undefined;
  // If this fails, so does the merge, which says why.
  if (action === "merge" && !run.rehearsal) await run.worktrees.prepareMerge().catch(() => undefined);
  const outcome = await (changed === undefined || run.rehearsal ? step() : recordCall({ run, task }, [changed], step));
  const basis = basisOf({ run, task, workspace: { worktree } });
  // Making a worktree says nothing about its files.
  return { ...outcome, basis: basis && action === "create" ? { ...basis, workspaces: [] } : basis };
}

export function createTaskActivities(run: RunContext, attempts: Attempts): TaskActivities {
  function join<C extends Task["call"]>(
    task: Task<C>,
    work: (context: TaskContext<C>) => Promise<Conclusion>,
    allowance?: Allowance,
  ): Promise<TaskResult> {
    return attempts.join(
      task.id,
      (control) =>
        runTask({ run, task, control }, work).catch(async (error: unknown) => {
          // Temporal tries again for as long as it takes, as after a full disk, and the user must know why it waits.
          await run.writer.warn(`A task cannot go on, and is tried again: ${messageOf(error)}`);
          throw error;
        }),
      allowance,
    );
  }

  return {
    runAgent: (task, allowance) => join(task, runAgent, allowance),
    runJob: (task) => join(task, runJob),
    followRun: (task) => join(task, followRun),
    runWorktreeStep: (task) => attempts.join(task.id, () => recordWorktreeStep(run, task)),
  };
}
