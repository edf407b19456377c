import type { RunEventBody } from "../../protocol/runs/events.js";
import { applyEvent, stateAfter } from "../../protocol/sessions/reducer.js";
import type { SessionState } from "../../protocol/sessions/state.js";
import type { RunFolder } from "./run-folder.js";
import type { TaskRecords } from "./run-writer.js";

/**
 * An activity worker's view of the records. It reads the run's events, and posts new events for the workflow worker to
 * write.
 */
export class ActivityWorkerRecords implements TaskRecords {
  readonly folder: RunFolder;
  readonly pass: number;
  readonly state: SessionState = stateAfter([]);
  private readonly known = new Set<string>();
  private offset = 0;

  constructor(folder: RunFolder) {
    this.folder = folder;
    this.pass = folder.manifest().pass;
  }

  catchUp(): void {
    const { entries, end } = this.folder.events(this.offset);
    this.offset = end;
    for (const event of entries) {
      this.known.add(event.id);
      applyEvent(this.state, event);
    }
  }

  hasEmitted(key: string): boolean {
    return this.known.has(`${this.pass}/${key}`);
  }

  async emit(key: string, body: RunEventBody): Promise<void> {
    if (this.hasEmitted(key)) return;
    const id = `${this.pass}/${key}`;
    await this.folder.activityWorkers.post({ ...body, id, at: Date.now() });
    this.known.add(id);
  }

  warn(text: string): Promise<void> {
    return this.emit(`warning/${text}`, { type: "warning", text });
  }
}
