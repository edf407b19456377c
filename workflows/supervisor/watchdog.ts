import { CancellationScope } from "@temporalio/workflow";
import type { Limits } from "../../protocol/runs/run.js";
import type { Health } from "../../protocol/runs/status.js";
import { formatDuration } from "../../protocol/text.js";
import type { TaskTimings } from "../../protocol/work/tasks.js";
import { local } from "../activities.js";
import type { Timers } from "./timers.js";

/** How soon progress clears `stalled` and `lost`. */
const RECHECK_MS = 5000;

export interface WatchedTask {
  timeoutMs?: number;
  onHealth(health: Health): void;
  onOverdue(error: string): void;
}

/** Reads the working agents' timings at the earliest time at which one of them could be stalled, lost or out of time. */
export class Watchdog {
  private readonly limits: Limits;
  private readonly timers: Timers;
  private readonly watched = new Map<string, WatchedTask & { health: Health }>();
  private timings: Record<string, TaskTimings>;
  private nextLook: { at: number; clear: () => void } | undefined;

  constructor(limits: Limits, timers: Timers, timings: Record<string, TaskTimings>) {
    this.limits = limits;
    this.timers = timers;
    this.timings = timings;
  }

  /** Gives the function that ends the watch. */
  watch(task: string, watchedTask: WatchedTask): () => void {
    this.watched.set(task, { ...watchedTask, health: "ok" });
    this.planLook(task, watchedTask);
    return () => this.watched.delete(task);
  }

  private timingsOf(task: string): TaskTimings {
    return this.timings[task] ?? { silentMs: 0, workedMs: 0 };
  }

  private planLook(task: string, { timeoutMs = Infinity }: WatchedTask): void {
    const { stallMs, lostMs } = this.limits;
    const { silentMs, workedMs } = this.timingsOf(task);
    const untilNews = silentMs < stallMs ? stallMs - silentMs : Math.min(RECHECK_MS, Math.abs(lostMs - silentMs));
    const at = Date.now() + Math.min(untilNews, timeoutMs - workedMs);
    if (this.nextLook && this.nextLook.at <= at) return;
    this.nextLook?.clear();
    const look = (): void => void CancellationScope.nonCancellable(() => this.look());
    this.nextLook = { at, clear: this.timers.set(at, "a check on the agents' progress", look) };
  }

  private async look(): Promise<void> {
    this.nextLook = undefined;
    if (this.watched.size === 0) return;
    this.timings = await local.readTimings();
    const { stallMs, lostMs, lostAction } = this.limits;
    for (const [task, watchedTask] of this.watched) {
      const { silentMs, workedMs } = this.timingsOf(task);
      const health = silentMs >= lostMs ? "lost" : silentMs >= stallMs ? "stalled" : "ok";
      if (health !== watchedTask.health) watchedTask.onHealth(health);
      watchedTask.health = health;
      if (watchedTask.timeoutMs !== undefined && workedMs >= watchedTask.timeoutMs) {
        watchedTask.onOverdue(`The agent timed out after ${formatDuration(watchedTask.timeoutMs)} of work.`);
      } else if (health === "lost" && lostAction === "fail") {
        watchedTask.onOverdue(`The agent was lost: it made no progress for ${formatDuration(lostMs)}.`);
      } else {
        this.planLook(task, watchedTask);
      }
    }
  }
}
