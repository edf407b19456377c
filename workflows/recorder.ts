import { proxySinks, type Sinks, workflowInfo } from "@temporalio/workflow";
import type { RecordBatch } from "../protocol/runs/activities.js";
import type { RunEvent, RunEventBody } from "../protocol/runs/events.js";
import type { JournalEntry } from "../protocol/runs/journal.js";

const { records } = proxySinks<Sinks & { records: { write(batch: RecordBatch): void } }>();

/**
 * Passes journal entries and events to the worker, which has them on disk before it carries out any command of the same
 * activation. So no activity starts before all that has led to it is recorded.
 */
export class Recorder {
  private readonly pass: number;
  private readonly onEvents: ((events: RunEvent[]) => void) | undefined;
  private batch: RecordBatch | undefined;
  private unkeyedEvents = 0;
  private isClosed = false;

  /** `onEvents` is told of each batch as it goes out. */
  constructor(pass: number, onEvents?: (events: RunEvent[]) => void) {
    this.pass = pass;
    this.onEvents = onEvents;
  }

  journal(entry: JournalEntry): void {
    this.openBatch()?.journal.push(entry);
  }

  /** An event with a `key` is written once in a pass, however many executions meet it. */
  event(body: RunEventBody, key = this.newKey()): void {
    this.openBatch()?.events.push({ ...body, id: `${this.pass}/${key}`, at: Date.now() });
  }

  returned(json: string): void {
    const batch = this.openBatch();
    if (batch) batch.returned = json;
  }

  /** Await this before acting on something just recorded. After {@link close}, records are dropped, so it never resolves. */
  whileOpen(): Promise<void> {
    return this.isClosed ? new Promise(() => undefined) : Promise.resolve();
  }

  /** Drops whatever comes later, which the next execution meets again. */
  close(): void {
    this.isClosed = true;
  }

  /** The same on replay. A workflow task that is tried again has another time, and may meet other events. */
  private newKey(): string {
    return `${workflowInfo().runId.slice(-8)}/${Date.now().toString(36)}/${++this.unkeyedEvents}`;
  }

  private openBatch(): RecordBatch | undefined {
    if (this.isClosed) return undefined;
    if (this.batch) return this.batch;
    const batch = { journal: [], events: [] };
    this.batch = batch;
    void Promise.resolve().then(() => {
      this.batch = undefined;
      this.onEvents?.(batch.events);
      records.write(batch);
    });
    return batch;
  }
}
