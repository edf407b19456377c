import type { Finding } from "../findings/finding.js";
import type { StaleCall } from "../work/changes.js";
import { NO_USAGE, type Usage } from "../work/usage.js";
import type { InboxItem } from "./control.js";
import type { RefusedAction, RunEvent, TaskIdentity } from "./events.js";
import type { Health, TaskEnd, TaskState } from "./status.js";

export interface TaskProgress extends TaskIdentity, TaskEnd {
  id: string;
  /** Set only while the task is working. */
  health?: Health;
  /** Set only while the task is `submitted`. */
  waitsFor?: "batch";
  startedAt?: number;
  endedAt?: number;
}

export interface Failure {
  /** `null` when it was the script that failed. */
  task: string | null;
  label: string;
  error: string;
}

/** The state of a run's tasks, phases and inbox, computed from its events. */
export class RunProgress {
  /** The tasks of the latest pass, in the order in which the script asked for them. */
  readonly tasks = new Map<string, TaskProgress>();
  /** The usage of each task of any pass, as reported when the task ended. */
  readonly spending = new Map<string, Usage>();
  /** Tasks of any pass that began work and have not reported an end since. */
  readonly unfinished = new Set<string>();
  /** By task, the inbox item that the task waits on. */
  readonly inbox = new Map<string, InboxItem>();
  /** The titles that the latest pass has reached, in order. `null` stands for the tasks that are in no phase. */
  readonly phases = new Set<string | null>();
  failures: Failure[] = [];
  /** The stale results as of the last check, which may have been in an earlier pass. */
  stale: StaleCall[] = [];
  warnings: string[] = [];
  unusedAnswers: string[] = [];
  private readonly claims = new Map<number, Finding | null>();
  /** By task, from this pass and from the earlier ones. */
  private readonly refused = new Map<string, { now: RefusedAction[]; earlier: RefusedAction[] }>();

  static of(events: Iterable<RunEvent>): RunProgress {
    const progress = new RunProgress();
    for (const event of events) progress.apply(event);
    return progress;
  }

  /** In the order of the calls. */
  get findings(): Finding[] {
    return [...this.claims].sort(([a], [b]) => a - b).flatMap(([, finding]) => finding ?? []);
  }

  /** A result that is reused from an earlier pass keeps the refusals that it was made under. */
  get refusals(): RefusedAction[] {
    return [...this.refused].flatMap(([id, { now, earlier }]) => {
      const task = this.tasks.get(id);
      return !task ? [] : task.reused && now.length === 0 ? earlier : now;
    });
  }

  apply(event: RunEvent): void {
    const task = "task" in event ? this.tasks.get(event.task) : undefined;
    switch (event.type) {
      case "run.started":
        this.tasks.clear();
        this.inbox.clear();
        this.phases.clear();
        this.failures = [];
        this.warnings = [];
        this.unusedAnswers = [];
        this.claims.clear();
        for (const [id, { now, earlier }] of this.refused)
          this.refused.set(id, { now: [], earlier: now.length > 0 ? now : earlier });
        break;
      case "warning":
        if (event.refusal) this.addRefusal(event.refusal);
        else this.warnings.push(event.text);
        if (event.unusedAnswer !== undefined) this.unusedAnswers.push(event.unusedAnswer);
        break;
      case "finding":
        this.claims.set(event.index, event.finding);
        break;
      case "run.paused":
        this.halt();
        break;
      case "phase":
        this.phases.add(event.title);
        break;
      case "run.ended":
        for (const other of this.tasks.values()) this.setState(other, "canceled");
        break;
      case "stale":
        this.stale = event.calls;
        break;
      case "failure":
        this.failures.push({ task: null, label: event.label, error: event.error });
        break;
      case "task.submitted": {
        const { task: id, kind, role, label, parent, turn, phase = this.tasks.get(parent ?? "")?.phase } = event;
        this.phases.add(phase ?? null);
        this.tasks.set(id, { id, kind, role, label, phase, parent, turn, state: "submitted", usage: NO_USAGE });
        break;
      }
      case "task.state":
        if (task && this.setState(task, event.state)) {
          task.waitsFor = event.waitsFor;
          task.startedAt ??= event.at;
          this.unfinished.add(task.id);
        }
        break;
      case "task.health":
        if (task?.state === "working") task.health = event.health;
        break;
      case "task.ended":
        if (task) this.end(task, event);
        break;
      case "inbox": {
        const asker = this.tasks.get(event.item.task);
        if (asker && this.setState(asker, "input-required")) this.inbox.set(asker.id, event.item);
        break;
      }
      default:
    }
  }

  /** Records the usage so far of an unfinished task, which is known only from its transcript. */
  spend(id: string, usage: Usage): void {
    this.spending.set(id, usage);
    const task = this.tasks.get(id);
    if (task) task.usage = usage;
  }

  /** Adds a task that has already ended, without replaying its events. */
  inherit(task: TaskProgress): void {
    this.tasks.set(task.id, task);
    if (task.error !== undefined) this.failures.push({ task: task.id, label: task.label, error: task.error });
  }

  /** Marks working tasks as queued again, because the run is paused or has lost its worker. */
  halt(): void {
    for (const task of this.tasks.values()) if (task.state === "working") this.setState(task, "submitted");
  }

  private addRefusal(refusal: RefusedAction): void {
    const { now = [], earlier = [] } = this.refused.get(refusal.task) ?? {};
    this.refused.set(refusal.task, { now: [...now, refusal], earlier });
  }

  /** Changes the task's state. Returns false if the task has already ended. */
  private setState(task: TaskProgress, state: TaskState): boolean {
    if (task.endedAt !== undefined) return false;
    task.state = state;
    task.waitsFor = undefined;
    task.health = state === "working" ? "ok" : undefined;
    this.inbox.delete(task.id);
    return true;
  }

  private end(
    task: TaskProgress,
    { state, usage, error, reused, repaired, exitCode, result, stoppedBy, at }: TaskEnd & { at: number },
  ): void {
    this.setState(task, state);
    Object.assign(task, { usage, error, reused, repaired, exitCode, result, stoppedBy, endedAt: at });
    this.spending.set(task.id, usage);
    this.unfinished.delete(task.id);
    if (!reused) this.refused.get(task.id)?.earlier.splice(0);
    if (error !== undefined) this.failures.push({ task: task.id, label: task.label, error });
  }
}
