import type { RunWriter } from "../project/records/run-writer.js";
import type { RecordActivities, TaskActivities } from "../protocol/activities.js";
import { runAgent } from "./agent/task.js";
import { Attempts } from "./attempts.js";
import { recordActivities } from "./records.js";
import { openRunContext } from "./run-context.js";

export interface RunActivities {
  activities: TaskActivities & RecordActivities;
  /** Aborts the work in hand, and resolves once none of it can write any more. */
  abort(): Promise<void>;
}

/** `onClosed` is called once the workflow has written the run's result. */
export function createActivities(writer: RunWriter, onClosed: () => void): RunActivities {
  const run = openRunContext(writer);
  const attempts = new Attempts();
  return {
    abort: () => attempts.abortAll(),
    activities: {
      ...recordActivities(run),
      runAgent: (task) => attempts.join(task.id, (signal) => runAgent(run, task, signal)),
      async closeRun(ending) {
        await attempts.abortAll();
        const status = await writer.end(ending);
        onClosed();
        return status;
      },
    },
  };
}
