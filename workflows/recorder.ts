import { CancellationScope, workflowInfo } from "@temporalio/workflow";
import type { RecordBatch } from "../protocol/activities.js";
import type { JournalEntry } from "../protocol/calls.js";
import type { RunEventBody } from "../protocol/events.js";
import { records } from "./activities.js";

/** Collects journal entries and events, and writes them in the background, one batch at a time. */
export class Recorder {
  private readonly pass: number;
  private batch: RecordBatch = { journal: [], events: [] };
  private writing: Promise<void> | undefined;
  private scriptEvents = 0;
  private liveEvents = 0;

  constructor(pass: number) {
    this.pass = pass;
  }

  journal(entry: Omit<JournalEntry, "pass">): void {
    this.batch.journal.push({ ...entry, pass: this.pass });
    this.write();
  }

  /** For what follows from the script and its results alone. A later execution numbers it alike, so it is written once. */
  scriptEvent(body: RunEventBody): void {
    this.event(`script/${++this.scriptEvents}`, body);
  }

  /** For what only this execution sees. */
  liveEvent(body: RunEventBody): void {
    this.event(`${workflowInfo().runId.slice(-8)}/${++this.liveEvents}`, body);
  }

  /** Resolves once everything so far is on disk. */
  async flush(): Promise<void> {
    await this.writing;
  }

  private event(key: string, body: RunEventBody): void {
    this.batch.events.push({ ...body, id: `${this.pass}/${key}`, at: Date.now() });
    this.write();
  }

  private write(): void {
    this.writing ??= CancellationScope.nonCancellable(async () => {
      // Lets the rest of this turn's entries join the batch.
      await Promise.resolve();
      while (this.batch.journal.length + this.batch.events.length > 0) {
        const { batch } = this;
        this.batch = { journal: [], events: [] };
        await records.record(batch);
      }
      this.writing = undefined;
    });
  }
}
