import { setTimeout as sleep } from "node:timers/promises";
import { Follower } from "../../control/follow.js";
import type { ControlStore } from "../../project/records/control-store.js";
import type { RunFolder } from "../../project/records/run-folder.js";
import { RecordsGoneError } from "../../project/system/folders.js";
import { isRequest } from "../../protocol/runs/control.js";
import type { RunEvent } from "../../protocol/runs/events.js";
import { RunProgress, type TaskProgress } from "../../protocol/runs/progress.js";
import type { Pause } from "../../protocol/runs/run.js";
import { MAIN } from "../../protocol/sessions/channels.js";
import { applyEvent } from "../../protocol/sessions/reducer.js";
import type { Request } from "../../protocol/sessions/requests.js";
import { awaitedRun, emptyState, isIdle, isSettled } from "../../protocol/sessions/state.js";
import type { Message, Notification, UserAction } from "../../protocol/sessions/turns.js";
import { matchTasks } from "../inspect.js";
import { TranscriptFeed } from "../transcript-feed.js";
import { actionsIn } from "./actions.js";

const POLL_MS = 25;

export interface SessionUpdate {
  event: RunEvent;
  /** The id of the run that emitted the event. Unset for the session's own events. */
  run?: string;
  /** The user's message that the main agent starts to handle with this event. */
  message?: Message;
  /** The queued message that this event cancels. */
  dropped?: Message;
  /** The notification that this event raises. */
  notification?: Notification;
}

/** Follows a session, and the run that it waits for, through their records. */
export class SessionFeed {
  readonly state = emptyState();
  readonly progress = new RunProgress();
  /** The run that the main agent waits for. */
  run: { folder: RunFolder; follower: Follower; progress: RunProgress } | undefined;
  /** Why the session is paused or interrupted, if it is. Only the user can continue it. */
  halt: Pause | undefined;
  private readonly folder: RunFolder;
  private readonly follower: Follower;
  private readonly controls: ControlStore;
  private readonly served = new Set<string>();
  private readonly reportedActions = new Set<string>();
  /** The requests that call for work. A user's action needs no worker until the next message. */
  private unserved: { id: string; request: Request }[] = [];

  constructor(folder: RunFolder) {
    this.folder = folder;
    this.follower = new Follower(folder, Date.now());
    this.controls = folder.controls();
  }

  /** Returns the updates since the previous call. */
  read(): SessionUpdate[] {
    const { follower, folder } = this;
    const own = follower.read().map((event) => this.take(event));
    this.unserved = this.controls
      .read()
      .filter(isRequest)
      .filter(({ id, request }) => !this.served.has(id) && request.kind !== "inform");
    const reason = follower.interruption;
    this.halt = follower.isOver ? (folder.manifest().paused ?? (reason ? { reason } : undefined)) : undefined;
    const ofLastRun = this.readRun();
    this.attachRun();
    return [...ofLastRun, ...own, ...this.readRun()];
  }

  /** Yields the updates of each poll, until the turn and its background work have ended, or the session halts. */
  async *follow(turn: string | undefined): AsyncGenerator<SessionUpdate[]> {
    for (; ; await sleep(POLL_MS)) {
      yield this.read();
      if (this.hasSettled(turn) || this.halt) return;
      await this.revive();
    }
  }

  /** Returns the user's actions since the previous call, whether or not a worker has recorded them. */
  readActions(): { at: number; action: UserAction }[] {
    const fresh = actionsIn(this.controls).filter(({ id }) => !this.reportedActions.has(id));
    for (const { id } of fresh) this.reportedActions.add(id);
    return fresh;
  }

  /** The user's messages that the main agent has not started to handle. */
  get waitingMessages(): Message[] {
    const given = this.unserved.flatMap(({ request }) => (request.kind === "say" ? [request.message] : []));
    return [...this.state.queue.map(({ message }) => message), ...given];
  }

  /** Whether ultraloop is on, counting the user's requests that are still pending. */
  get isUltraloopOn(): boolean {
    const switched = this.unserved.flatMap(({ request }) => (request.kind === "ultraloop" ? [request.isOn] : []));
    return switched.at(-1) ?? this.state.isUltraloopOn;
  }

  /** Whether an agent or a run has work, or soon will. Jobs do not count. */
  get hasAgentsAtWork(): boolean {
    const steps = this.state.channels.flatMap((channel) => channel.steps);
    return (
      this.state.activation !== undefined ||
      this.waitingMessages.length > 0 ||
      steps.some(({ call, end, question }) => call.kind !== "job" && !end && question === undefined)
    );
  }

  hasSettled(turn?: string): boolean {
    return this.unserved.length === 0 && isSettled(this.state, turn);
  }

  /** Asks for a worker if the session has work but no worker. That worker then revives the session's run. */
  async revive(): Promise<void> {
    if (this.unserved.length > 0 || !isIdle(this.state)) await this.follower.revive();
  }

  /** Forgets earlier interruptions. Called when the user asks to continue. */
  clearInterruption(): void {
    this.follower.clearInterruption();
    this.halt = undefined;
  }

  /** The tasks of the session and of the run that it waits for. */
  get tasks(): TaskProgress[] {
    return [...this.progress.tasks.values(), ...(this.run?.progress.tasks.values() ?? [])];
  }

  /** The one of {@link tasks} that an id, a label, or a unique prefix of an id names. */
  task(reference: string): (TaskProgress & { runId?: string }) | undefined {
    const own = this.progress.tasks.get(reference);
    if (own || reference === "" || reference === MAIN) return own;
    const [task, other] = matchTasks(this.tasks, reference);
    if (!task || other) return undefined;
    return this.progress.tasks.has(task.id) ? task : { ...task, runId: this.run?.folder.runId };
  }

  transcript(task: string): TranscriptFeed {
    const runId = this.task(task)?.runId;
    return new TranscriptFeed(runId === undefined ? this.folder : this.folder.runBeside(runId), task);
  }

  private take(event: RunEvent): SessionUpdate {
    const message = event.type === "stint.started" ? this.state.queue.find(({ id }) => id === event.stint) : undefined;
    const [next] = this.state.queue;
    if (event.type === "request") this.served.add(event.key);
    this.progress.apply(event);
    const notification = applyEvent(this.state, event);
    const dropped = event.type === "request" && next !== this.state.queue[0] ? next?.message : undefined;
    return { event, message: message?.message, dropped, notification };
  }

  private attachRun(): void {
    const id = awaitedRun(this.state);
    const folder = id === undefined ? undefined : this.folder.runBeside(id);
    if (id === this.run?.folder.runId) return;
    this.run = folder?.exists()
      ? { folder, follower: new Follower(folder, Infinity), progress: new RunProgress() }
      : undefined;
  }

  private readRun(): SessionUpdate[] {
    const { run } = this;
    try {
      return (run?.follower.read() ?? []).map((event) => {
        run?.progress.apply(event);
        return { event, run: run?.folder.runId };
      });
    } catch (error) {
      // The session's own events report the deletion, as a failure of the task that waits for the run.
      if (error instanceof RecordsGoneError) return [];
      throw error;
    }
  }
}
