import { Context } from "@temporalio/activity";
import { DeletionDetector } from "../../project/records/deletion-detector.js";
import type { Lock } from "../../project/system/lock.js";
import type { Allowance, TaskResult, TaskTimings } from "../../protocol/work/tasks.js";
import type { RunContext } from "../run-context.js";
import { AwakeClock } from "./awake-clock.js";
import { Suspension, type TaskControl } from "./task-control.js";

const HEARTBEAT_EVERY_MS = 500;

type Start = (control: TaskControl) => Promise<TaskResult>;

class Work implements TaskControl {
  readonly result: Promise<TaskResult>;
  readonly startedAt: number;
  /** The attempts that wait for it. */
  readonly waiters = new Set<object>();
  allowance: Allowance = {};
  movedAt: number;
  private readonly controller = new AbortController();
  private readonly clock: AwakeClock;
  private readonly records: DeletionDetector;

  constructor(clock: AwakeClock, records: DeletionDetector, start: Start) {
    this.records = records;
    this.clock = clock;
    this.startedAt = clock.now();
    this.movedAt = this.startedAt;
    this.result = Promise.resolve(this).then(start);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  progress(): void {
    this.movedAt = this.clock.now();
  }

  checkpoint(): void {
    if (this.waiters.size === 0 || this.records.isGone()) throw new Suspension({ reason: "handover" });
    this.signal.throwIfAborted();
  }

  async interrupt(): Promise<void> {
    this.controller.abort(new Suspension({ reason: "handover" }));
    await this.result.catch(() => undefined);
  }
}

/**
 * Keeps each task's work apart from Temporal's attempts at it. An attempt can end while its work lives: it times out
 * during an outage, or its execution hands over to another. The next attempt joins the same work, so no model call is
 * lost or made twice. Work that nothing waits for, or whose records are gone, stops at its next step.
 */
export class Attempts {
  private readonly clock = new AwakeClock();
  private readonly running = new Map<string, Work>();
  /** How long each suspended task has worked before. */
  private readonly worked = new Map<string, number>();
  private readonly lockOf: ((task: string) => Lock) | undefined;
  private readonly records: DeletionDetector;
  private isClosed = false;

  /** `lockOf` is for tasks that other processes may have in hand. */
  constructor(records: DeletionDetector, lockOf?: (task: string) => Lock) {
    this.records = records;
    this.lockOf = lockOf;
  }

  /** Heartbeats until the task's work is done or suspended, starting it if need be. */
  async join(task: string, start: Start, allowance: Allowance = {}): Promise<TaskResult> {
    // The packed SDK has the context only until the first wait.
    const context = Context.current();
    const work = this.running.get(task) ?? this.begin(task, start, "wait");
    work.allowance = allowance;
    work.waiters.add(context);
    const heartbeats = setInterval(() => context.heartbeat(), HEARTBEAT_EVERY_MS);
    try {
      return await Promise.race([work.result, context.cancelled]);
    } finally {
      clearInterval(heartbeats);
      work.waiters.delete(context);
    }
  }

  /** Interrupts the task's work, and does this in its place. */
  async replace(task: string, start: Start): Promise<TaskResult> {
    while (this.running.has(task)) await this.running.get(task)?.interrupt();
    const work = this.begin(task, start, "evict");
    work.waiters.add(this);
    return work.result;
  }

  timings(): Record<string, TaskTimings> {
    const now = this.clock.now();
    const timings = new Map([...this.worked].map(([task, workedMs]) => [task, { silentMs: 0, workedMs }]));
    for (const [task, { movedAt, startedAt }] of this.running) {
      timings.set(task, { silentMs: now - movedAt, workedMs: (this.worked.get(task) ?? 0) + now - startedAt });
    }
    return Object.fromEntries(timings);
  }

  /** The attempts so far are of an execution that has closed. */
  letGo(): void {
    for (const { waiters } of this.running.values()) waiters.clear();
  }

  /** Takes no more work. Resolves once the work in hand has reached its next step, or at once has been interrupted. */
  async close(how: "drain" | "interrupt"): Promise<void> {
    this.isClosed = true;
    this.letGo();
    await Promise.allSettled(
      [...this.running.values()].map((work) => (how === "drain" ? work.result : work.interrupt())),
    );
  }

  /** `toward` is what is done about another process that has the task in hand. */
  private begin(task: string, start: Start, toward: "wait" | "evict"): Work {
    if (this.isClosed || this.records.isGone()) throw new Error("The run takes no more work.");
    const lock = this.lockOf?.(task);
    const work: Work = new Work(this.clock, this.records, async (control) => {
      const whileHeld = (): void => {
        control.progress();
        control.checkpoint();
        if (toward === "evict") lock?.evict();
      };
      let result: TaskResult | undefined;
      try {
        result = await (lock
          ? lock.hold(() => start(control), { whileHeld, onEvicted: () => void work.interrupt() })
          : start(control));
        return result;
      } finally {
        this.running.delete(task);
        if (result?.kind !== "suspended") this.worked.delete(task);
        else this.worked.set(task, (this.worked.get(task) ?? 0) + this.clock.now() - work.startedAt);
      }
    });
    this.running.set(task, work);
    return work;
  }
}

export function attemptsFor({ folder }: RunContext): Attempts {
  return new Attempts(new DeletionDetector(folder), folder.fleet() && ((task) => folder.taskLock(task)));
}
