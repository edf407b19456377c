import { CancellationScope, workflowInfo } from "@temporalio/workflow";
import type { RecordBatch } from "../protocol/runs/activities.js";
import type { RunEvent, RunEventBody } from "../protocol/runs/events.js";
import type { JournalEntry } from "../protocol/runs/journal.js";
import { local } from "./activities.js";

/** Collects journal entries and events, and writes them in the background, one batch at a time. */
export class Recorder {
  private readonly pass: number;
  private readonly onEvents: ((events: RunEvent[]) => void) | undefined;
  private batch: RecordBatch = { journal: [], events: [] };
  private writing: Promise<void> | undefined;
  private unkeyedEvents = 0;
  private isClosed = false;

  /** `onEvents` is told of each batch as it goes out. */
  constructor(pass: number, onEvents?: (events: RunEvent[]) => void) {
    this.pass = pass;
    this.onEvents = onEvents;
  }

  journal(entry: JournalEntry): void {
    this.batch.journal.push(entry);
    this.write();
  }

  /** An event with a `key` is written once in a pass, however many executions meet it. */
  event(body: RunEventBody, key = `${workflowInfo().runId.slice(-8)}/${++this.unkeyedEvents}`): void {
    this.batch.events.push({ ...body, id: `${this.pass}/${key}`, at: Date.now() });
    this.write();
  }

  /** Resolves once everything so far is on disk. After {@link close}, nothing more gets there, and it never resolves. */
  async flush(): Promise<void> {
    await (this.isClosed ? new Promise(() => undefined) : this.writing);
  }

  /** Writes what it has, and drops whatever comes later, which the next execution meets again. */
  async close(): Promise<void> {
    await this.writing;
    this.isClosed = true;
  }

  private write(): void {
    if (this.isClosed) return;
    this.writing ??= CancellationScope.nonCancellable(async () => {
      // Lets the rest of this turn's entries join the batch.
      await Promise.resolve();
      while (this.batch.journal.length + this.batch.events.length > 0) {
        const { batch } = this;
        this.batch = { journal: [], events: [] };
        this.onEvents?.(batch.events);
        await local.record(batch);
      }
      this.writing = undefined;
    });
  }
}
