// What is on disk about notifications that are not yet delivered. It holds no address and no variable's value.
import { existsSync, rmSync, statSync } from "node:fs";
import { rename } from "node:fs/promises";
import { userInfo } from "node:os";
import { basename, join } from "node:path";
import { stepflowHome } from "../../project/paths.js";
import { createDurably, listFolder, readJson, syncFolder, writeJson } from "../../project/system/files.js";
import { Lock } from "../../project/system/lock.js";
import { digest } from "../../protocol/digest.js";
import type { Notification } from "./notification.js";

/** How long a notification that nothing could send is kept, and how long the id of a sent one is remembered. */
const RETENTION_MS = 7 * 24 * 3_600_000;

/** Why a receiver's latest attempt failed. It is removed when an attempt succeeds. */
export interface DeliveryFailure {
  error: string;
  /** A digest of the receiver's settings. With other settings, the attempts start again. */
  fingerprint: string;
  /** Failed attempts at the oldest notification. */
  attempts: number;
  retryAt: number;
  /** How many notifications were given up. */
  dropped: number;
  /** When a notification last used up its attempts. */
  exhaustedAt?: number;
}

/** The notifications for one receiver. Any process may add one. Only the holder of {@link lock} sends them. */
export class Queue {
  readonly path: string;
  readonly name: string;
  readonly lock: Lock;

  constructor(path: string) {
    this.path = path;
    this.name = basename(path);
    this.lock = new Lock(join(path, "lock"));
  }

  /** Does nothing if a notification with this id is queued, or was sent. */
  async add(notification: Notification): Promise<void> {
    if (existsSync(this.file(notification, "done"))) return;
    await createDurably(this.file(notification, "pending"), `${JSON.stringify(notification)}\n`);
  }

  /** Oldest first. */
  pending(): Notification[] {
    return listFolder(this.path)
      .flatMap((name) => (name.endsWith(".pending") && readJson<Notification>(join(this.path, name))) || [])
      .sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  }

  async finish(notification: Notification): Promise<void> {
    await rename(this.file(notification, "pending"), this.file(notification, "done"));
    await syncFolder(this.path);
  }

  failure(): DeliveryFailure | undefined {
    return readJson(join(this.path, "failure.json"));
  }

  async setFailure(failure: DeliveryFailure | undefined): Promise<void> {
    if (failure) await writeJson(join(this.path, "failure.json"), failure);
    else rmSync(join(this.path, "failure.json"), { force: true });
  }

  removeExpired(): void {
    for (const name of listFolder(this.path).filter((one) => /\.(pending|done)$/.test(one))) {
      const writtenAt = statSync(join(this.path, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
      if (Date.now() - writtenAt > RETENTION_MS) rmSync(join(this.path, name), { force: true });
    }
  }

  private file({ id }: Notification, state: "pending" | "done"): string {
    return join(this.path, `${id}.${state}`);
  }
}

/** Says that a run may come to owe a notification. It is written before the run can end, pause or wait. */
export interface Watch {
  id: string;
  /** The run's or session's records. */
  folder: string;
  at: number;
  /** The names of the queues that get its notifications. */
  queues: string[];
}

export function homeOf(variables: NodeJS.ProcessEnv): string {
  return variables["HOME"] || userInfo().homedir;
}

/** The queues and the watched runs of one config file. Several home folders may share a STEPFLOW_HOME. */
export class Outbox {
  private readonly path: string;

  constructor(variables: NodeJS.ProcessEnv) {
    this.path = stepflowHome("notifications", digest(homeOf(variables), 8));
  }

  /** False for a user who has never set `[notify]`. */
  exists(): boolean {
    return existsSync(this.path);
  }

  /** Whether anything is queued, or any run is watched. */
  hasWork(): boolean {
    return this.watches().length > 0 || this.queues().some((queue) => queue.pending().length > 0);
  }

  queue(name: string): Queue {
    return new Queue(join(this.path, "queues", name));
  }

  queues(): Queue[] {
    return listFolder(join(this.path, "queues")).map((name) => this.queue(name));
  }

  async add(notification: Notification, queues: string[]): Promise<void> {
    await Promise.all(queues.map((name) => this.queue(name).add(notification)));
  }

  /** Each call writes a file of its own, so whoever removes the earlier ones cannot remove this one unread. */
  watch(folder: string, queues: string[]): Promise<void> {
    const at = Date.now();
    const watch: Watch = { id: `${at}-${process.pid}-${digest(folder, 8)}`, folder, at, queues };
    return writeJson(this.watchPath(watch), watch);
  }

  /** Oldest first, for one run or for all. */
  watches(folder?: string): Watch[] {
    const ending = folder === undefined ? ".json" : `-${digest(folder, 8)}.json`;
    return listFolder(join(this.path, "watched")).flatMap(
      (name) => (name.endsWith(ending) && readJson<Watch>(join(this.path, "watched", name))) || [],
    );
  }

  unwatch(watches: Watch[]): void {
    for (const watch of watches) rmSync(this.watchPath(watch), { force: true });
  }

  private watchPath({ id }: Watch): string {
    return join(this.path, "watched", `${id}.json`);
  }
}
