import { proxySinks, type Sinks, workflowInfo } from "@temporalio/workflow";
import type { RecordBatch } from "../protocol/runs/activities.js";
import type { RunEvent, RunEventBody } from "../protocol/runs/events.js";
import type { JournalEntry } from "../protocol/runs/journal.js";

const { records } = proxySinks<Sinks & { records: { write(batch: RecordBatch): void } }>();

/**
 * Passes journal entries and events to the worker, which writes them to disk before it carries out any command of the
 * same workflow activation. So no activity starts before everything that led to it is recorded.
 */
export class Recorder {
  private readonly pass: number;
  private readonly onEvents: ((events: RunEvent[]) => void) | undefined;
  private batch: RecordBatch | undefined;
  private unkeyedEvents = 0;
  private isClosed = false;

  /** `onEvents` is called with each batch's events as the batch is sent. */
  constructor(pass: number, onEvents?: (events: RunEvent[]) => void) {
    this.pass = pass;
    this.onEvents = onEvents;
  }

  journal(entry: JournalEntry): void {
    this.openBatch()?.journal.push(entry);
  }

  /** An event with a `key` is written once per pass, however many executions emit it. */
  event(body: RunEventBody, key = this.newKey()): void {
    this.openBatch()?.events.push({ ...body, id: `${this.pass}/${key}`, at: Date.now() });
  }

  returned(json: string): void {
    const batch = this.openBatch();
    if (batch) batch.returned = json;
  }

  /** Await this before acting on something just recorded. It never resolves after {@link close}. */
  whileOpen(): Promise<void> {
    return this.isClosed ? new Promise(() => undefined) : Promise.resolve();
  }

  /** Drops all later records. The next execution produces them again. */
  close(): void {
    this.isClosed = true;
  }

  /** Returns a key that is stable on replay. It includes the time, as a retried workflow task may emit other events. */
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
