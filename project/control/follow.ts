import { setTimeout as sleep } from "node:timers/promises";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { RunFolder } from "../records/run-folder.js";
import { ensureWorker } from "./worker.js";

const POLL_MS = 25;
/** A worker that dies this often with nothing to show for it will die again. */
const MAX_FRUITLESS_REVIVALS = 3;

/** Reads the events of the current pass as they come, from its start, and those of any pass that takes its place. */
export class Follower {
  /** Set by {@link read} while the pass has ended, is paused, or has been left by its worker. */
  isOver = false;
  /** Why the worker has left on purpose, if it did so after the time `since`. */
  interruption: string | undefined;
  private readonly folder: RunFolder;
  private readonly firstPass: number;
  private since: number;
  private offset = 0;
  private revivals = 0;
  private isHeld = false;

  constructor(folder: RunFolder, since: number) {
    this.folder = folder;
    this.since = since;
    this.firstPass = folder.manifest().pass;
  }

  /** The events since it was last asked. */
  read(): RunEvent[] {
    const { folder } = this;
    // Read before the events, so that none written before the end is missed.
    this.isHeld = folder.lock.holder() !== undefined;
    const { ended, paused, pass } = folder.manifest();
    const { entries, end } = folder.events(this.offset);
    this.offset = end;
    const events = entries.filter(
      ({ id, type, at }) =>
        Number.parseInt(id, 10) >= this.firstPass && (type !== "run.interrupted" || at >= this.since),
    );
    if (events.some(({ type }) => type === "task.ended" || type === "request")) this.revivals = 0;
    if (!this.isHeld && !ended && !paused && this.revivals >= MAX_FRUITLESS_REVIVALS) {
      const reason = `Its worker keeps dying. ${folder.file("workerLog")} may say why.`;
      events.push({ type: "run.interrupted", reason, id: `${pass}/abandoned`, at: Date.now() });
      this.revivals = 0;
    }
    const last = events.at(-1);
    if (last) this.interruption = last.type === "run.interrupted" ? last.reason : undefined;
    const hasLeft = ended !== undefined || this.interruption !== undefined;
    this.isOver = paused !== undefined || (!this.isHeld && hasLeft);
    return events;
  }

  /** Starts the worker again if the last {@link read} found that it had died. */
  async revive(): Promise<void> {
    if (this.isHeld || this.isOver) return;
    this.revivals++;
    await ensureWorker(this.folder);
  }

  /** A person has asked for the work to go on, so no interruption so far counts. */
  renew(): void {
    this.since = Date.now();
    this.interruption = undefined;
  }
}

/** The run's events from the start of its current pass, until it ends, pauses or is interrupted. A worker that dies is started again. */
export async function* follow(folder: RunFolder, since: number): AsyncGenerator<RunEvent> {
  const startedAt = performance.now();
  // Nobody notices a tenth of a second in a long run, and each look takes time from the worker.
  const pause = (): number => Math.min(POLL_MS + (performance.now() - startedAt) / 100, 4 * POLL_MS);
  for (const follower = new Follower(folder, since); ; await sleep(pause())) {
    yield* follower.read();
    if (follower.isOver) return;
    await follower.revive();
  }
}
