import { readProgress } from "../project/records/report.js";
import type { RunWriter } from "../project/records/run-writer.js";
import { messageOf } from "../protocol/errors.js";
import type { LocalActivities, OpenedRun, TaskActivities } from "../protocol/runs/activities.js";
import { recall } from "../protocol/runs/journal.js";
import type { Outcome } from "../protocol/work/calls.js";
import type { Allowance, Task, TaskResult } from "../protocol/work/tasks.js";
import { NO_USAGE } from "../protocol/work/usage.js";
import { runAgent } from "./agent/task.js";
import { runJob } from "./jobs/task.js";
import { openRunContext, type RunContext } from "./run-context.js";
import { loadChildScript, runWorktreeStep, writeEvidence } from "./script-calls.js";
import { Attempts } from "./tasks/attempts.js";
import { type Conclusion, killCommands, runTask, type TaskContext } from "./tasks/task.js";

export interface RunActivities {
  activities: TaskActivities & LocalActivities;
  /** Takes no more work, and resolves once the work in hand can no longer write. */
  close: Attempts["close"];
}

function openRun({ writer, folder, setup, orders, rehearsal }: RunContext, attempts: Attempts): OpenedRun {
  attempts.letGo();
  return {
    script: setup.script,
    args: setup.args,
    limits: setup.limits,
    pass: writer.pass,
    rehearsal,
    memory: recall(folder.journal(), writer.pass),
    orders: orders.read(),
    spending: Object.fromEntries(setup.limits.budget ? readProgress(folder).spending : []),
    vitals: attempts.vitals(),
  };
}

/** `onClosed` is called once the workflow has ended or paused the run. */
export function createActivities(writer: RunWriter, onClosed: () => void): RunActivities {
  const run = openRunContext(writer);
  const attempts = new Attempts();

  function join<C extends Task["call"]>(
    task: Task<C>,
    work: (context: TaskContext<C>) => Promise<Conclusion>,
    allowance?: Allowance,
  ): Promise<TaskResult> {
    return attempts.join(
      task.id,
      (oversight) =>
        runTask({ run, task, oversight }, work).catch(async (error: unknown) => {
          // Temporal tries again for as long as it takes, as after a full disk, and the user must know why it waits.
          await writer.warn(`A task cannot go on, and is tried again: ${messageOf(error)}`);
          throw error;
        }),
      allowance,
    );
  }

  return {
    close: (how) => attempts.close(how),
    activities: {
      runAgent: (task, allowance) => join(task, runAgent, allowance),
      runJob: (task) => join(task, runJob),
      runWorktreeStep: (task) => attempts.join(task.id, () => runWorktreeStep(run, task)),
      openRun: () => Promise.resolve(openRun(run, attempts)),
      loadScript: (call) => loadChildScript(run, call),
      writeEvidence: (call) => writeEvidence(run, call),
      record: (batch) => writer.record(batch),
      readVitals: () => Promise.resolve(attempts.vitals()),
      async interruptTask(id) {
        await attempts.replace(id, async () => {
          await killCommands(run, id);
          return { kind: "suspended", wait: { reason: "handover" }, usage: NO_USAGE };
        });
      },
      failTask: (task, failure) =>
        attempts.replace(task.id, async (oversight) => {
          await killCommands(run, task.id);
          return runTask({ run, task, oversight }, () => Promise.resolve({ kind: "failed", ...failure }));
        }) as Promise<Outcome>,
      async closeRun(ending) {
        if (ending.kind === "paused") attempts.letGo();
        else await attempts.close("interrupt");
        const status = await writer.end(ending);
        onClosed();
        return status;
      },
    },
  };
}
