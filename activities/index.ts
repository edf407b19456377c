import { stopRun, type Terminate } from "../project/control/stop.js";
import { readProgress } from "../project/records/report.js";
import type { RunWriter } from "../project/records/run-writer.js";
import { messageOf } from "../protocol/errors.js";
import type { LocalActivities, Opened, OpenedRun, TaskActivities } from "../protocol/runs/activities.js";
import { recall } from "../protocol/runs/journal.js";
import type { RunProgress } from "../protocol/runs/progress.js";
import type { Outcome } from "../protocol/work/calls.js";
import type { Allowance, Task, TaskResult } from "../protocol/work/tasks.js";
import { NO_USAGE } from "../protocol/work/usage.js";
import { takeFollowUp } from "./agent/follow-up.js";
import { runAgent } from "./agent/task.js";
import { followRun, settleRun } from "./delegation/follow-run.js";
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

/** A new execution takes over, from the records alone. */
function open({ writer, setup, orders }: RunContext, attempts: Attempts, { spending }: RunProgress): Opened {
  attempts.letGo();
  return {
    limits: setup.limits,
    delegation: setup.delegation,
    pass: writer.pass,
    state: structuredClone(writer.state),
    orders: writer.unserved(orders.read()),
    spending: Object.fromEntries(spending),
    vitals: attempts.vitals(),
  };
}

function openRun(run: RunContext, attempts: Attempts): OpenedRun {
  const { folder, writer, rehearsal } = run;
  const { script, args } = folder.runSetup();
  const progress = readProgress(folder);
  const delegated = [...progress.tasks.values()].filter(({ parent, endedAt }) => parent && endedAt !== undefined);
  const memory = recall(folder.journal(), writer.pass);
  return { ...open(run, attempts, progress), script, args, rehearsal, memory, delegated };
}

/** What a task that is given up must still do, so that nothing of it runs on and no message to it is lost. */
async function abandon(context: TaskContext, terminate: Terminate): Promise<void> {
  const { run, task, transcript } = context;
  if (transcript.hasBegun()) await takeFollowUp(context);
  if (task.call.kind !== "run") return;
  await stopRun(run.folder.runBeside(task.call.runId), terminate);
  await settleRun(context, task.call);
}

interface Hooks {
  /** Called once the workflow has ended or paused the run, or has let the session rest. */
  onClosed: () => void;
  terminate: Terminate;
}

export function createActivities(writer: RunWriter, { onClosed, terminate }: Hooks): RunActivities {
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
      followRun: (task) => join(task, followRun),
      runWorktreeStep: (task) => attempts.join(task.id, () => runWorktreeStep(run, task)),
      openRun: () => Promise.resolve(openRun(run, attempts)),
      openSession: () => Promise.resolve(open(run, attempts, readProgress(run.folder))),
      rest: () => Promise.resolve(onClosed()),
      loadScript: (call) => loadChildScript(run, call),
      writeEvidence: (call) => writeEvidence(run, call),
      breathe: () => Promise.resolve(),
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
          return runTask({ run, task, oversight }, async (context) => {
            await abandon(context, terminate);
            return { kind: "failed", ...failure };
          });
        }) as Promise<Outcome>,
      async closeRun(ending) {
        if (ending.kind === "paused" || run.folder.isSession) attempts.letGo();
        else await attempts.close("interrupt");
        const status = await writer.end(ending);
        onClosed();
        return status;
      },
    },
  };
}
