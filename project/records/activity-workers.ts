import { rm } from "node:fs/promises";
import { join } from "node:path";
import { digest } from "../../protocol/digest.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { jsonFilesIn, listFolder, readJson, writeJson } from "../system/files.js";
import { Lock } from "../system/lock.js";

/** The files through which a fleet's activity workers show that they are alive and send the workflow worker events. */
export class ActivityWorkers {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Each activity worker holds its own lock for as long as it lives. */
  lockOf(worker: string): Lock {
    return new Lock(join(this.folder, "locks", worker));
  }

  /** The locks of all activity workers, living or not. */
  locks(): Lock[] {
    return listFolder(join(this.folder, "locks")).map((worker) => this.lockOf(worker));
  }

  post(event: RunEvent): Promise<void> {
    return writeJson(join(this.folder, "events", `${digest(event.id)}.json`), event);
  }

  /** Passes the posted events to `write`, and then deletes their files. */
  async collect(write: (events: RunEvent[]) => Promise<void>): Promise<void> {
    const paths = jsonFilesIn(join(this.folder, "events"));
    if (paths.length === 0) return;
    await write(paths.flatMap((path) => readJson<RunEvent>(path) ?? []));
    await Promise.all(paths.map((path) => rm(path, { force: true })));
  }

  /** Ends every activity worker, and returns once none is left. */
  async endAll(): Promise<void> {
    const locks = this.living().map((worker) => this.lockOf(worker));
    await Promise.all(locks.map((lock) => lock.hold(() => Promise.resolve(), { whileHeld: () => lock.endWorker() })));
  }

  private living(): string[] {
    return listFolder(join(this.folder, "locks")).filter((worker) => this.lockOf(worker).holder());
  }
}
