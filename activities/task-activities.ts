import { digest } from "../protocol/digest.js";
import { messageOf } from "../protocol/errors.js";
import { type TaskActivities, toWire, type WireTaskResult } from "../protocol/runs/activities.js";
import type { Outcome, WorktreeCall } from "../protocol/work/calls.js";
import type { Allowance, Attempt, Task, TaskResult } from "../protocol/work/tasks.js";
import { INTEGRATION } from "../protocol/work/workspaces.js";
import { runAgent } from "./agent/task.js";
import { followBatches } from "./batches/follow.js";
import { followRun } from "./delegation/follow-run.js";
import { runJob } from "./jobs/task.js";
import { watchQuestion } from "./remote/question-watcher.js";
import type { RunContext } from "./run-context.js";
import { runWorktreeStep } from "./script-calls.js";
import { basisOf, recordCall, workspaceKey } from "./tasks/changes.js";
import type { OutcomeWithoutUsage, TaskContext } from "./tasks/context.js";
import { failUnlessTransient } from "./tasks/errors.js";
import type { RunningTasks } from "./tasks/running-tasks.js";
import { runTask } from "./tasks/task.js";
import type { TaskControl } from "./tasks/task-control.js";
import { withTimeLimit } from "./tasks/time-limit.js";

/** Runs a worktree step and logs its changes: a merge, or the update of a recreated worktree from its base. */
async function recordWorktreeStep(run: RunContext, task: Task<WorktreeCall>): Promise<Outcome> {
  const { action, worktree } = task.call;
  const step = (): Promise<Outcome> => runWorktreeStep(run, task);
  const key = workspaceKey({ worktree });
  const isUpdate = action === "create" && task.unseen !== undefined;
  const changed = action === "merge" ? INTEGRATION : isUpdate ? key : undefined;
  // If this fails, the merge fails too and reports the reason.
  if (action === "merge") await run.worktrees.prepareMerge().catch(() => undefined);
  const outcome = await (changed === undefined || run.rehearsal ? step() : recordCall({ run, task }, [changed], step));
  const basis = basisOf({ run, task, workspace: { worktree } });
  // The result of creating a worktree does not depend on its files, so edits never make it stale.
  return { ...outcome, basis: basis && action === "create" ? { ...basis, workspaces: [] } : basis };
}

/** The activities that carry out tasks, for one attempt. */
export function createTaskActivities(run: RunContext, tasks: RunningTasks, attempt: Attempt): TaskActivities {
  async function warn(error: unknown): Promise<never> {
    // Temporal retries indefinitely, for example on a full disk, so tell the user why the run is waiting.
    await run.writer.warn(`A task cannot go on, and is tried again: ${messageOf(error)}`);
    throw error;
  }

  async function join<C extends Task["call"]>(
    task: Task<C>,
    work: (context: TaskContext<C>) => Promise<OutcomeWithoutUsage>,
    allowance?: Allowance,
  ): Promise<WireTaskResult> {
    const start = (control: TaskControl): Promise<TaskResult> => runTask({ run, task, control }, work).catch(warn);
    return toWire(await tasks.join(task.id, attempt, start, allowance));
  }

  return {
    runAgent: (task, allowance) => join(task, (context) => withTimeLimit(context, () => runAgent(context)), allowance),
    runJob: (task) => join(task, runJob),
    followRun: (task) => join(task, followRun),
    followBatches: (requests) =>
      tasks
        .join(`batches-${digest(requests.join())}`, attempt, (control) =>
          followBatches(run, requests, control).catch(warn),
        )
        .then(toWire),
    watchRemoteQuestion: ({ task, item }) =>
      tasks.join(`question-${item}`, attempt, (control) => watchQuestion(run, task, control).catch(warn)).then(toWire),
    runWorktreeStep: (task) =>
      tasks.join(task.id, attempt, () => recordWorktreeStep(run, task).catch(failUnlessTransient)).then(toWire),
  };
}
