import type { RunFolder } from "../project/records/run-folder.js";

/** A run whose worker dies this often without progress would only die again. */
const MAX_RESTARTS = 3;
/** A worker that lived this long has made progress, even if none of its tasks has ended. */
const HEALTHY_MS = 60_000;

/** Counts how often in a row one run's worker has died without making progress. */
export class CrashCounter {
  private readonly folder: RunFolder;
  private count = 0;
  private lastAt = 0;
  private eventsOffset = 0;

  constructor(folder: RunFolder) {
    this.folder = folder;
  }

  get isExhausted(): boolean {
    return this.count > MAX_RESTARTS;
  }

  add(): void {
    const { entries, end } = this.folder.events(this.eventsOffset);
    const hasFinishedWork = entries.some(({ type }) => type === "task.ended" || type === "request");
    this.count = hasFinishedWork || performance.now() - this.lastAt > HEALTHY_MS ? 1 : this.count + 1;
    this.lastAt = performance.now();
    this.eventsOffset = end;
  }
}
