import { Follower } from "../../project/control/follow.js";
import type { OrderBook } from "../../project/records/orders.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { readLines } from "../../project/system/json-lines.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { isRequest } from "../../protocol/runs/orders.js";
import { RunProgress, type TaskProgress } from "../../protocol/runs/progress.js";
import type { Pause } from "../../protocol/runs/run.js";
import { applyEvent } from "../../protocol/sessions/changes.js";
import type { Request } from "../../protocol/sessions/requests.js";
import { awaitedRun, canRest, emptyState, isSettled } from "../../protocol/sessions/state.js";
import type { Message, Notification } from "../../protocol/sessions/turns.js";
import { shortId } from "../../protocol/work/tasks.js";
import type { DatedEntry } from "../../protocol/work/transcript.js";

export interface Happening {
  event: RunEvent;
  /** The run whose event it is, if it is not the session's own. */
  run?: string;
  /** The user's message that it takes up. */
  message?: Message;
  /** The notification that it raises. */
  notification?: Notification;
}

/** One task's transcript as it grows. */
export class TranscriptFeed {
  private readonly folder: RunFolder;
  private readonly task: string;
  private offset = 0;
  private length = 0;

  constructor(folder: RunFolder, task: string) {
    this.folder = folder;
    this.task = task;
  }

  read(): DatedEntry[] {
    const { entries, end } = readLines<DatedEntry>(this.folder.transcriptPath(this.task), this.offset);
    this.offset = end;
    this.length += entries.length;
    return entries;
  }

  /** What has been streamed of the reply that comes next. */
  draft(): string {
    return this.folder.draft(this.task, this.length).read();
  }
}

/** Follows a session, and the run that it waits for, through their records. */
export class SessionFeed {
  readonly state = emptyState();
  readonly progress = new RunProgress();
  /** The run that the main agent waits for. */
  run: { folder: RunFolder; pass: number; follower: Follower; progress: RunProgress } | undefined;
  /** Why nothing moves until a person says so. */
  halt: Pause | undefined;
  private readonly folder: RunFolder;
  private readonly follower: Follower;
  private readonly orders: OrderBook;
  private readonly served = new Set<string>();
  private unserved: { id: string; request: Request }[] = [];

  constructor(folder: RunFolder) {
    this.folder = folder;
    this.follower = new Follower(folder, Date.now());
    this.orders = folder.orders();
  }

  /** What has happened since it was last asked. */
  read(): Happening[] {
    const { follower, folder } = this;
    const own = follower.read().map((event) => this.take(event));
    this.unserved = this.orders
      .read()
      .filter(isRequest)
      .filter(({ id }) => !this.served.has(id));
    const reason = follower.interruption;
    this.halt = follower.isOver ? (folder.manifest().paused ?? (reason ? { reason } : undefined)) : undefined;
    const ofLastRun = this.readRun();
    this.attachRun();
    return [...ofLastRun, ...own, ...this.readRun()];
  }

  /** The user's messages that have not been taken up. */
  get waitingMessages(): Message[] {
    const given = this.unserved.flatMap(({ request }) => (request.kind === "say" ? [request.message] : []));
    return [...this.state.queue.map(({ message }) => message), ...given];
  }

  /** As it will be once what the user has asked for has been served. */
  get isUltraloopOn(): boolean {
    const switched = this.unserved.flatMap(({ request }) => (request.kind === "ultraloop" ? [request.isOn] : []));
    return switched.at(-1) ?? this.state.isUltraloopOn;
  }

  hasSettled(turn?: string): boolean {
    return this.unserved.length === 0 && isSettled(this.state, turn);
  }

  /** Starts the session's worker if it has work and no worker. That worker does the same for the run's. */
  async revive(): Promise<void> {
    if (this.unserved.length > 0 || !canRest(this.state)) await this.follower.revive();
  }

  /** A person has asked for the work to go on. */
  renew(): void {
    this.follower.renew();
  }

  /** One of the session's own, or of the run that it waits for, by its id as it is shown. */
  task(id: string): (TaskProgress & { runId?: string }) | undefined {
    const { progress, run } = this;
    const own = progress.tasks.get(id);
    if (own || !run) return own;
    const task = run.progress.tasks.get(id) ?? [...run.progress.tasks.values()].find((one) => shortId(one.id) === id);
    return task && { ...task, runId: run.folder.runId };
  }

  transcript(task: string): TranscriptFeed {
    const runId = this.task(task)?.runId;
    return new TranscriptFeed(runId === undefined ? this.folder : this.folder.runBeside(runId), task);
  }

  private take(event: RunEvent): Happening {
    const message = event.type === "stint.started" ? this.state.queue.find(({ id }) => id === event.stint) : undefined;
    if (event.type === "request") this.served.add(event.key);
    this.progress.apply(event);
    return { event, message: message?.message, notification: applyEvent(this.state, event) };
  }

  private attachRun(): void {
    const id = awaitedRun(this.state);
    const folder = id === undefined ? undefined : this.folder.runBeside(id);
    const pass = folder?.manifest().pass ?? 0;
    if (id === this.run?.folder.runId && pass === this.run?.pass) return;
    this.run = folder && { folder, pass, follower: new Follower(folder, Infinity), progress: new RunProgress() };
  }

  private readRun(): Happening[] {
    const { run } = this;
    return (run?.follower.read() ?? []).map((event) => {
      run?.progress.apply(event);
      return { event, run: run?.folder.runId };
    });
  }
}
