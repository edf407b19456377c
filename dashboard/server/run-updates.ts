import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import type { RunFolder } from "../../project/records/run-folder.js";
import type { RunUpdate, RunView } from "../api.js";
import { RunReader } from "../views/run-reader.js";

/** Tells each page what has changed in a run since it last asked, so that 10,000 tasks are sent only once. */
export class RunUpdates {
  private readonly reader: RunReader;
  private readonly reads = pLimit(1);
  /** A cursor holds only within one epoch, which is one pass as one process has seen it. */
  private epoch = { id: randomUUID(), pass: 0 };
  private version = 0;
  /** For each part of the view and each task, its JSON and the version in which that last changed. */
  private readonly seen = new Map<string, { json: string; version: number }>();
  private latest: { view: RunView; ended?: string } | undefined;

  constructor(folder: RunFolder) {
    this.reader = new RunReader(folder);
  }

  since(cursor: string): Promise<RunUpdate> {
    return this.reads(async () => {
      const { tasks, ...parts } = await this.refresh();
      const [epoch, version] = cursor.split("/");
      const isWhole = epoch !== this.epoch.id;
      const isNew = (key: string): boolean => isWhole || (this.seen.get(key)?.version ?? 0) > Number(version);
      return {
        ...Object.fromEntries(Object.entries(parts).filter(([name]) => isNew(name))),
        tasks: tasks.filter(({ id }) => isNew(`task ${id}`)),
        cursor: `${this.epoch.id}/${this.version}`,
        isWhole,
      };
    });
  }

  private async refresh(): Promise<RunView> {
    const { ended, pass } = this.reader.folder.manifest();
    // After its end, only `undo` adds to a run's events, and its report stays as it is.
    if (ended && this.latest?.ended === ended.at) return this.latest.view;
    const view = await this.reader.view();
    const { tasks, ...parts } = view;
    const ids = new Set(tasks.map(({ id }) => id));
    if (pass !== this.epoch.pass || this.latest?.view.tasks.some(({ id }) => !ids.has(id))) {
      this.epoch = { id: randomUUID(), pass };
      this.seen.clear();
    }
    this.version++;
    for (const [name, part] of Object.entries(parts)) this.note(name, part);
    for (const task of tasks) this.note(`task ${task.id}`, task);
    this.latest = { view, ended: ended?.at };
    return view;
  }

  private note(key: string, value: unknown): void {
    const json = JSON.stringify(value);
    if (this.seen.get(key)?.json !== json) this.seen.set(key, { json, version: this.version });
  }
}
