import type { RunEvent, TaskEnd } from "./events.js";
import { NO_USAGE, type Usage } from "./usage.js";

export interface TaskProgress extends TaskEnd {
  id: string;
  role: string;
  label: string;
  phase?: string;
  startedAt?: number;
  endedAt?: number;
}

export interface Failure {
  /** `null` when it was the script that failed. */
  task: string | null;
  label: string;
  error: string;
}

/** What a run's events add up to. */
export class RunProgress {
  /** The tasks of the latest pass, in the order in which the script asked for them. */
  readonly tasks = new Map<string, TaskProgress>();
  /** What each task of any pass has cost, where its end has said so. */
  readonly spending = new Map<string, Usage>();
  /** Tasks of any pass that began work and have not reported an end since. */
  readonly unfinished = new Set<string>();
  failures: Failure[] = [];

  static of(events: Iterable<RunEvent>): RunProgress {
    const progress = new RunProgress();
    for (const event of events) progress.apply(event);
    return progress;
  }

  apply(event: RunEvent): void {
    switch (event.type) {
      case "run.started":
        this.tasks.clear();
        this.failures = [];
        break;
      case "run.ended":
        for (const task of this.tasks.values()) if (task.endedAt === undefined) task.state = "canceled";
        break;
      case "failure":
        this.failures.push({ task: null, label: event.label, error: event.error });
        break;
      case "task.submitted": {
        const { task: id, role, label, phase } = event;
        this.tasks.set(id, { id, role, label, phase, state: "submitted", usage: NO_USAGE });
        break;
      }
      case "task.state":
        this.changeState(event);
        break;
      case "task.ended":
        this.end(event);
        break;
      default:
    }
  }

  private changeState(event: Extract<RunEvent, { type: "task.state" }>): void {
    const task = this.tasks.get(event.task);
    if (!task || task.endedAt !== undefined) return;
    task.state = event.state;
    task.startedAt ??= event.at;
    this.unfinished.add(task.id);
  }

  private end({
    task: id,
    state,
    usage,
    error,
    reused,
    repaired,
    at,
  }: Extract<RunEvent, { type: "task.ended" }>): void {
    const task = this.tasks.get(id);
    if (!task) return;
    Object.assign(task, { state, usage, error, reused, repaired, endedAt: at });
    this.spending.set(id, usage);
    this.unfinished.delete(id);
    if (error !== undefined) this.failures.push({ task: id, label: task.label, error });
  }
}
