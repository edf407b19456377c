import { statfsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { DeletionDetector } from "../project/records/deletion-detector.js";
import type { RunFolder } from "../project/records/run-folder.js";
import { RecordsGoneError } from "../project/system/folders.js";
import { isAlive, type ProcessIdentity } from "../project/system/processes.js";
import { passOf, type RunEvent } from "../protocol/runs/events.js";
import type { Fleet } from "../protocol/runs/run.js";
import { FLEET_DELAY_MS, reviveWorker } from "./worker.js";

const POLL_MS = 25;
/** How long the host, or a command that is resuming the run, gets to start a worker before a follower asks for one. */
const REVIVE_AFTER_MS = 1000;
/** How often a follower requeues a fleet's run that no worker has picked up. */
const REQUEUE_EVERY_MS = 10_000;
/** How long a worker whose records are gone is given to end its jobs, before its follower reports the loss. */
const CLEANUP_MS = 10_000;

/** Reads a run's events as they are written, from the start of the current pass and through any later pass. */
export class Follower {
  /** Set by {@link read} while the pass has ended, is paused, or is interrupted. */
  isOver = false;
  /** Why the worker exited deliberately, if it did so after the time `since`. */
  interruption: string | undefined;
  private readonly folder: RunFolder;
  private readonly firstPass: number;
  private readonly fleet: Fleet | undefined;
  private readonly records: DeletionDetector;
  /** The latest worker that was seen, outside a fleet. It keeps the lock until it exits. */
  private worker: ProcessIdentity | undefined;
  private since: number;
  private offset = 0;
  private revivedAt = 0;
  /** Why the host refused to start a worker. Cleared once {@link read} has reported it. */
  private refusal: string | undefined;
  private isHeld = false;
  private heldAt = Date.now();
  private reportedBlock: string | undefined;

  constructor(folder: RunFolder, since: number) {
    this.folder = folder;
    this.since = since;
    this.firstPass = folder.manifest().pass;
    this.fleet = folder.fleet();
    this.records = new DeletionDetector(folder);
  }

  /** Returns the events since the previous call. Throws a {@link RecordsGoneError} if the records are gone. */
  read(): RunEvent[] {
    try {
      if (!this.records.isGone()) return this.readRecords();
    } catch (error) {
      if (!this.records.isGone()) throw error;
    }
    this.isHeld = this.isWorkerAlive() && Date.now() - this.heldAt < CLEANUP_MS;
    this.isOver = false;
    if (this.isHeld) return [];
    throw new RecordsGoneError(this.folder.path);
  }

  private readRecords(): RunEvent[] {
    const { folder } = this;
    // Read before the events, so that none written before the end is missed.
    const holder = folder.lock.holder();
    if (holder?.purpose === "worker" && !this.fleet) this.worker = holder;
    // A deletion may remove the lock's files first, and a second worker must not start from partial records.
    this.isHeld = holder !== undefined || this.isWorkerAlive();
    const { ended, paused, pass } = folder.manifest();
    // Restart the grace period, so that a command that resumes the run has time to start its worker.
    if (this.isHeld || this.isOver) this.heldAt = Date.now();
    const { entries, end } = folder.events(this.offset);
    this.offset = end;
    const events = entries.filter(
      (event) => passOf(event) >= this.firstPass && (event.type !== "run.interrupted" || event.at >= this.since),
    );
    if (this.refusal && !this.isHeld && !ended && !paused)
      events.push({ type: "run.interrupted", reason: this.refusal, id: `${pass}/abandoned`, at: Date.now() });
    this.refusal = undefined;
    const text = ended || paused || events.length > 0 ? undefined : this.whyBlocked();
    if (text && text !== this.reportedBlock)
      events.push({ type: "warning", text, id: `${pass}/obstacle`, at: Date.now() });
    if (text || events.length > 0) this.reportedBlock = text;
    const last = text ? undefined : events.at(-1);
    if (last) this.interruption = last.type === "run.interrupted" ? last.reason : undefined;
    const hasLeft = ended !== undefined || this.interruption !== undefined;
    this.isOver = paused !== undefined || (!this.isHeld && hasLeft);
    return events;
  }

  /** Asks for a worker if the run has had none for a while, as when the host and the worker both died. */
  async revive(): Promise<void> {
    const waitMs = this.fleet ? REQUEUE_EVERY_MS : REVIVE_AFTER_MS;
    if (this.isHeld || this.isOver || Date.now() - Math.max(this.heldAt, this.revivedAt) < waitMs) return;
    try {
      this.refusal = await reviveWorker(this.folder);
    } catch (error) {
      if (!this.records.isGone()) throw error;
    } finally {
      this.revivedAt = Date.now();
    }
  }

  /** Forgets earlier interruptions. Called when the user asks to continue. */
  clearInterruption(): void {
    this.since = Date.now();
    this.interruption = undefined;
    this.refusal = undefined;
  }

  private isWorkerAlive(): boolean {
    return this.worker !== undefined && isAlive(this.worker);
  }

  /** Describes a blocker that no worker can record: a full disk, or a fleet without workers. */
  private whyBlocked(): string | undefined {
    const { folder, fleet } = this;
    const { blocks, bavail } = statfsSync(folder.path);
    if (blocks > 0 && bavail === 0) return `The disk of ${folder.projectRoot} is full. Work goes on once it has room.`;
    if (!fleet || Date.now() - this.heldAt < FLEET_DELAY_MS) return undefined;
    return `The run waits for a worker of the queue ${fleet.queue}. Start one in this project: stepflow worker`;
  }
}

/**
 * Yields the run's events from the start of its current pass, until it ends, pauses or is interrupted. A worker that
 * dies is restarted.
 */
export async function* follow(folder: RunFolder, since: number): AsyncGenerator<RunEvent> {
  const startedAt = performance.now();
  // Poll less often as the run gets longer: the delay goes unnoticed, and each read takes time from the worker.
  const pause = (): number => Math.min(POLL_MS + (performance.now() - startedAt) / 100, 4 * POLL_MS);
  for (const follower = new Follower(folder, since); ; await sleep(pause())) {
    yield* follower.read();
    if (follower.isOver) return;
    await follower.revive();
  }
}
