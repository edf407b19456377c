import { rm } from "node:fs/promises";
import { join } from "node:path";
import { digest } from "../../protocol/digest.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import type { TaskTimings } from "../../protocol/work/tasks.js";
import { listFolder, readJson, writeJson } from "../system/files.js";
import { Lock } from "../system/lock.js";

/** What a run's hands, the processes that carry out its tasks in a fleet, leave for the worker that leads it. */
export class Hands {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** A hand holds its own for as long as it lives. */
  lockOf(hand: string): Lock {
    return new Lock(join(this.folder, "locks", hand));
  }

  /** Those of all hands, living or not. */
  locks(): Lock[] {
    return listFolder(join(this.folder, "locks")).map((hand) => this.lockOf(hand));
  }

  report(hand: string, timings: Record<string, TaskTimings>): Promise<void> {
    return writeJson(join(this.folder, "timings", hand), timings);
  }

  /** A task that has been with several hands has worked for as long as they say together. */
  timings(): Record<string, TaskTimings> {
    const all: Record<string, TaskTimings> = {};
    for (const hand of this.living()) {
      const reported = readJson<Record<string, TaskTimings>>(join(this.folder, "timings", hand)) ?? {};
      for (const [task, { silentMs, workedMs }] of Object.entries(reported)) {
        const others = all[task] ?? { silentMs: 0, workedMs: 0 };
        all[task] = { silentMs: Math.max(silentMs, others.silentMs), workedMs: workedMs + others.workedMs };
      }
    }
    return all;
  }

  post(event: RunEvent): Promise<void> {
    return writeJson(join(this.folder, "events", `${digest(event.id)}.json`), event);
  }

  /** Gives the posted events to `write`, and then forgets them. */
  async collect(write: (events: RunEvent[]) => Promise<void>): Promise<void> {
    const folder = join(this.folder, "events");
    const paths = listFolder(folder).flatMap((name) => (name.endsWith(".json") ? join(folder, name) : []));
    if (paths.length === 0) return;
    await write(paths.flatMap((path) => readJson<RunEvent>(path) ?? []));
    await Promise.all(paths.map((path) => rm(path, { force: true })));
  }

  /** Returns once none is left. */
  async dismiss(): Promise<void> {
    const locks = this.living().map((hand) => this.lockOf(hand));
    await Promise.all(locks.map((lock) => lock.hold(() => Promise.resolve(), { whileHeld: () => lock.endWorker() })));
  }

  private living(): string[] {
    return listFolder(join(this.folder, "locks")).filter((hand) => this.lockOf(hand).holder());
  }
}
