import { CancellationScope } from "@temporalio/workflow";
import type { Limits } from "../../protocol/runs/run.js";
import type { Health } from "../../protocol/runs/status.js";
import { formatDuration } from "../../protocol/text.js";
import type { Vitals } from "../../protocol/work/tasks.js";
import { local } from "../activities.js";
import type { Alarms } from "./alarms.js";

/** How soon progress clears `stalled` and `lost`. */
const RECHECK_MS = 5000;

export interface Patient {
  timeoutMs?: number;
  onHealth(health: Health): void;
  onOverdue(error: string): void;
}

/** Reads the working agents' vitals at the earliest time at which one of them could be stalled, lost or out of time. */
export class Watchdog {
  private readonly limits: Limits;
  private readonly alarms: Alarms;
  private readonly watched = new Map<string, Patient & { health: Health }>();
  private vitals: Record<string, Vitals>;
  private nextLook: { at: number; clear: () => void } | undefined;

  constructor(limits: Limits, alarms: Alarms, vitals: Record<string, Vitals>) {
    this.limits = limits;
    this.alarms = alarms;
    this.vitals = vitals;
  }

  /** Gives the function that ends the watch. */
  watch(task: string, patient: Patient): () => void {
    this.watched.set(task, { ...patient, health: "ok" });
    this.planLook(task, patient);
    return () => this.watched.delete(task);
  }

  private vitalsOf(task: string): Vitals {
    return this.vitals[task] ?? { silentMs: 0, workedMs: 0 };
  }

  private planLook(task: string, { timeoutMs = Infinity }: Patient): void {
    const { stallMs, lostMs } = this.limits;
    const { silentMs, workedMs } = this.vitalsOf(task);
    const untilNews = silentMs < stallMs ? stallMs - silentMs : Math.min(RECHECK_MS, Math.abs(lostMs - silentMs));
    const at = Date.now() + Math.min(untilNews, timeoutMs - workedMs);
    if (this.nextLook && this.nextLook.at <= at) return;
    this.nextLook?.clear();
    const look = (): void => void CancellationScope.nonCancellable(() => this.look());
    this.nextLook = { at, clear: this.alarms.set(at, "a check on the agents' progress", look) };
  }

  private async look(): Promise<void> {
    this.nextLook = undefined;
    if (this.watched.size === 0) return;
    this.vitals = await local.readVitals();
    const { stallMs, lostMs, lostAction } = this.limits;
    for (const [task, patient] of this.watched) {
      const { silentMs, workedMs } = this.vitalsOf(task);
      const health = silentMs >= lostMs ? "lost" : silentMs >= stallMs ? "stalled" : "ok";
      if (health !== patient.health) patient.onHealth(health);
      patient.health = health;
      if (patient.timeoutMs !== undefined && workedMs >= patient.timeoutMs) {
        patient.onOverdue(`The agent timed out after ${formatDuration(patient.timeoutMs)} of work.`);
      } else if (health === "lost" && lostAction === "fail") {
        patient.onOverdue(`The agent was lost: it made no progress for ${formatDuration(lostMs)}.`);
      } else {
        this.planLook(task, patient);
      }
    }
  }
}
