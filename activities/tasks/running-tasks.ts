import { DeletionDetector } from "../../project/records/deletion-detector.js";
import type { Lock } from "../../project/system/lock.js";
import type { Allowance, Attempt, TaskResult, Wait } from "../../protocol/work/tasks.js";
import type { RunContext } from "../run-context.js";
import { AwakeClock } from "./awake-clock.js";
import { Suspension, type TaskControl } from "./task-control.js";

const HEARTBEAT_EVERY_MS = 1000;

type Start = (control: TaskControl) => Promise<TaskResult>;

/** A task that this process is working on. */
class RunningTask implements TaskControl {
  readonly result: Promise<TaskResult>;
  /** The attempts that wait for its result. */
  readonly waiters = new Set<object>();
  allowance: Allowance = {};
  describe: TaskControl["describe"];
  private readonly startedAt: number;
  private progressAt: number;
  private readonly controller = new AbortController();
  private readonly clock: AwakeClock;
  private readonly records: DeletionDetector;

  constructor(clock: AwakeClock, records: DeletionDetector, start: Start) {
    this.records = records;
    this.clock = clock;
    this.startedAt = clock.now();
    this.progressAt = this.startedAt;
    this.result = Promise.resolve(this).then(start);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get workedMs(): number {
    return this.clock.now() - this.startedAt;
  }

  get silentMs(): number {
    return Math.round(this.clock.now() - this.progressAt);
  }

  progress(): void {
    this.progressAt = this.clock.now();
  }

  throwIfShouldStop(): void {
    if (this.waiters.size === 0 || this.records.isGone()) throw new Suspension({ reason: "handover" });
    this.signal.throwIfAborted();
  }

  suspend(wait: Wait): void {
    this.controller.abort(new Suspension(wait));
  }

  async interrupt(): Promise<void> {
    this.suspend({ reason: "handover" });
    await this.result.catch(() => undefined);
  }
}

/**
 * Keeps each task's work apart from Temporal's attempts at it. An attempt can end while the work goes on: it times out
 * during an outage, or its execution continues as new. The next attempt joins the same work, so no model call is lost or
 * made twice. Work that no attempt waits for, or whose records are gone, stops at its next step.
 */
export class RunningTasks {
  private readonly clock = new AwakeClock();
  private readonly running = new Map<string, RunningTask>();
  private readonly lockOf: ((task: string) => Lock) | undefined;
  private readonly records: DeletionDetector;
  private isClosed = false;

  /** `lockOf` is for a fleet, where another process may be working on the same task. */
  constructor(records: DeletionDetector, lockOf?: (task: string) => Lock) {
    this.records = records;
    this.lockOf = lockOf;
  }

  /** Sends heartbeats until the task is done or suspended, and starts it if it is not running. */
  async join(task: string, attempt: Attempt, start: Start, allowance: Allowance = {}): Promise<TaskResult> {
    const running = this.running.get(task) ?? this.begin(task, start, "wait");
    running.allowance = allowance;
    running.waiters.add(attempt);
    const beat = (): void => attempt.heartbeat({ task, ...running.describe?.(), silentMs: running.silentMs });
    const heartbeats = setInterval(beat, HEARTBEAT_EVERY_MS);
    try {
      return await Promise.race([running.result, attempt.cancelled]);
    } finally {
      clearInterval(heartbeats);
      running.waiters.delete(attempt);
    }
  }

  /** Interrupts the task, and runs `start` in its place. */
  async replace(task: string, start: Start): Promise<TaskResult> {
    while (this.running.has(task)) await this.running.get(task)?.interrupt();
    const running = this.begin(task, start, "evict");
    running.waiters.add(this);
    return running.result;
  }

  /** Forgets the attempts so far, which belong to an execution that has closed. */
  detachAll(): void {
    for (const { waiters } of this.running.values()) waiters.clear();
  }

  /** Takes no more tasks. Resolves once the running ones have reached their next step, or have been interrupted. */
  async close(how: "drain" | "interrupt"): Promise<void> {
    this.isClosed = true;
    this.detachAll();
    await Promise.allSettled(
      [...this.running.values()].map((running) => (how === "drain" ? running.result : running.interrupt())),
    );
  }

  /** `ifHeld` says what to do about another process that is working on the task. */
  private begin(task: string, start: Start, ifHeld: "wait" | "evict"): RunningTask {
    if (this.isClosed || this.records.isGone()) throw new Error("The run takes no more work.");
    const lock = this.lockOf?.(task);
    const running: RunningTask = new RunningTask(this.clock, this.records, async (control) => {
      const whileHeld = (): void => {
        control.progress();
        control.throwIfShouldStop();
        if (ifHeld === "evict") lock?.evict();
      };
      try {
        return await (lock
          ? lock.hold(() => start(control), { whileHeld, onEvicted: () => void running.interrupt() })
          : start(control));
      } finally {
        this.running.delete(task);
      }
    });
    this.running.set(task, running);
    return running;
  }
}

export function runningTasksFor({ folder }: RunContext): RunningTasks {
  return new RunningTasks(new DeletionDetector(folder), folder.fleet() && ((task) => folder.taskLock(task)));
}
