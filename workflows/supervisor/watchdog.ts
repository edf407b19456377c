import { CancellationScope } from "@temporalio/workflow";
import type { Limits } from "../../protocol/runs/run.js";
import type { Health } from "../../protocol/runs/status.js";
import { formatDuration } from "../../protocol/text.js";
import { local } from "../activities.js";
import type { Timers } from "./timers.js";

/** How soon progress clears `stalled` and `lost`. */
const RECHECK_MS = 5000;
/** Heartbeats come no more often than this. */
const SHORTEST_WAIT_MS = 500;

interface WatchedTask {
  onHealth(health: Health): void;
  /** Called only with `lost_action = "fail"`. */
  onLost(error: string): void;
}

/** Reads the working agents' heartbeats at the earliest time at which one of them could be stalled or lost. */
export class Watchdog {
  private readonly limits: Limits;
  private readonly timers: Timers;
  private readonly watched = new Map<string, WatchedTask & { health: Health }>();
  private nextCheck: { at: number; clear: () => void } | undefined;

  constructor(limits: Limits, timers: Timers) {
    this.limits = limits;
    this.timers = timers;
  }

  /** Returns the function that ends the watch. */
  watch(task: string, callbacks: WatchedTask): () => void {
    this.watched.set(task, { ...callbacks, health: "ok" });
    this.scheduleCheck(0);
    return () => this.watched.delete(task);
  }

  private scheduleCheck(silentMs: number): void {
    const { stallMs, lostMs } = this.limits;
    const untilChange = silentMs < stallMs ? stallMs - silentMs : Math.min(RECHECK_MS, Math.abs(lostMs - silentMs));
    const at = Date.now() + Math.max(untilChange, SHORTEST_WAIT_MS);
    if (this.nextCheck && this.nextCheck.at <= at) return;
    this.nextCheck?.clear();
    const check = (): void => void CancellationScope.nonCancellable(() => this.check());
    this.nextCheck = { at, clear: this.timers.set(at, "a check on the agents' progress", check) };
  }

  private async check(): Promise<void> {
    this.nextCheck = undefined;
    if (this.watched.size === 0) return;
    const silence = await local.readSilence();
    const { stallMs, lostMs, lostAction } = this.limits;
    for (const [task, watched] of this.watched) {
      const silentMs = silence[task] ?? 0;
      const health = silentMs >= lostMs ? "lost" : silentMs >= stallMs ? "stalled" : "ok";
      if (health !== watched.health) watched.onHealth(health);
      watched.health = health;
      if (health === "lost" && lostAction === "fail")
        watched.onLost(`The agent was lost: it made no progress for ${formatDuration(lostMs)}.`);
      else this.scheduleCheck(silentMs);
    }
  }
}
