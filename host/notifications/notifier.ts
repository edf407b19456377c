import { JOB_VARIABLE } from "../../project/jobs.js";
import { RunFolder } from "../../project/records/run-folder.js";
import { UsageError } from "../../protocol/errors.js";
import type { RunEnvironment } from "../environment.js";
import type { HostService } from "../service.js";
import type { NotificationsApi } from "./api.js";
import { type NotificationDraft, notificationOf } from "./notification.js";
import { homeOf, Outbox } from "./outbox.js";
import { QueueRunner } from "./queue-runner.js";

/** How long a run may be without a worker before it counts as interrupted. A command that follows it asks for one sooner. */
const GRACE_MS = 5000;

/** How often, and for how long, a config that cannot be read is tried again. */
const CONFIG_RETRY_MS = 5000;
const CONFIG_PATIENCE_MS = 3_600_000;

/** Loaded on demand, so that a host whose user has no `[notify]` never reads a config. */
const loadReceivers = (): Promise<typeof import("./receivers.js")> => import("./receivers.js");

/** Has the outbox delivered, and tells of the runs whose workers died before they could. */
export class Notifier implements HostService {
  readonly api: NotificationsApi = { sendNotifications: (environment) => this.wake(environment) };
  private readonly hasWorker: (folder: string) => boolean;
  /** By the queue's path. */
  private readonly runners = new Map<string, QueueRunner>();
  /** By home folder, the outboxes whose watched runs are to be looked at once, and when. */
  private readonly recoveries = new Map<string, { outbox: Outbox; at: number }>();
  /** The work that waits for the user to mend the config. */
  private readonly deferred = new Map<string, { work: () => Promise<void>; since: number; retryAt: number }>();
  private working = 0;

  constructor(hasWorker: (folder: string) => boolean) {
    this.hasWorker = hasWorker;
  }

  get isBusy(): boolean {
    return (
      this.working + this.recoveries.size + this.deferred.size > 0 ||
      [...this.runners.values()].some(({ isBusy }) => isBusy)
    );
  }

  check(): void {
    for (const runner of this.runners.values()) runner.check();
    for (const [key, { work, retryAt }] of this.deferred)
      if (retryAt < performance.now()) void this.withConfig(key, work);
    for (const [home, { outbox, at }] of this.recoveries) {
      if (at > performance.now()) continue;
      this.recoveries.delete(home);
      void this.guarded(() => this.recover(home, outbox));
    }
  }

  /**
   * Queues a notification that belongs to no run, for the `[notify]` of the user with this environment. It does nothing
   * if there is none, and never rejects.
   */
  announce(
    environment: RunEnvironment,
    notice: Pick<NotificationDraft, "key" | "project" | "title" | "lines" | "command">,
  ): Promise<void> {
    return this.withConfig(notice.key, async () => {
      const queues = (await loadReceivers()).receiversOf(environment.variables).map(({ queue }) => queue);
      await new Outbox(environment.variables).add(notificationOf({ ...notice, event: "notice" }), queues);
      await this.wake(environment, { isLastResort: true });
    });
  }

  /**
   * Sends whatever this environment can send, and keeps it for the retries. With `isLastResort`, it is used only if the
   * host has no other, since it may lack the user's proxies and PATH. It never rejects.
   */
  wake(environment: RunEnvironment, { isLastResort = false } = {}): Promise<void> {
    const { variables } = environment;
    return this.withConfig(`wake ${homeOf(variables)}`, async () => {
      const outbox = new Outbox(variables);
      if (!outbox.exists()) return;
      if (outbox.watches().length > 0) this.planRecovery(homeOf(variables), outbox);
      for (const queue of outbox.queues()) queue.removeExpired();
      const { queuesSentBy, receiversOf } = await loadReceivers();
      for (const name of receiversOf(variables).flatMap(queuesSentBy)) {
        const queue = outbox.queue(name);
        const runner = this.runners.get(queue.path) ?? new QueueRunner(queue, environment);
        this.runners.set(queue.path, runner);
        // A task that starts a run chooses its variables, so those never replace a person's.
        runner.wake(isLastResort || variables[JOB_VARIABLE] ? undefined : environment);
      }
      this.wakeIdle(outbox);
    });
  }

  /** The environment of an earlier run may be able to send what this one cannot. */
  private wakeIdle(outbox: Outbox): void {
    for (const { path } of outbox.queues()) if (!this.runners.get(path)?.isBusy) this.runners.get(path)?.wake();
  }

  private planRecovery(home: string, outbox: Outbox): void {
    if (!this.recoveries.has(home)) this.recoveries.set(home, { outbox, at: performance.now() + GRACE_MS });
  }

  private async recover(home: string, outbox: Outbox): Promise<void> {
    const { collect } = await import("./collect.js");
    for (const path of new Set(outbox.watches().map(({ folder }) => folder))) {
      await this.guarded(async () => {
        const folder = new RunFolder(path);
        // A worker tells of its run itself. A command that holds the run may have no `[notify]`, or may die.
        if (this.hasWorker(path) || folder.worker()) return;
        const isHeld = (folder.stopLock.holder() ?? folder.lock.holder()) !== undefined;
        const isStarting = outbox.watches(path).some(({ at }) => Math.abs(Date.now() - at) < GRACE_MS);
        if (isHeld || isStarting) this.planRecovery(home, outbox);
        else await collect(outbox, folder, { isServed: false });
      });
    }
    this.wakeIdle(outbox);
  }

  /** Like {@link guarded}, but repeats the work later if the config has an error. Of work with one key, the latest is kept. */
  private withConfig(key: string, work: () => Promise<void>): Promise<void> {
    const before = this.deferred.get(key);
    const since = before?.since ?? performance.now();
    this.deferred.delete(key);
    return this.guarded(() =>
      work().catch((error: unknown) => {
        if (!(error instanceof UsageError) || performance.now() - since > CONFIG_PATIENCE_MS) throw error;
        if (!before) console.error(`Notifications wait for the config: ${error.message}`);
        this.deferred.set(key, { work, since, retryAt: performance.now() + CONFIG_RETRY_MS });
      }),
    );
  }

  /** Keeps the host from leaving during `work`, and logs its error. */
  private async guarded(work: () => Promise<void>): Promise<void> {
    this.working++;
    await work().catch(console.error);
    this.working--;
  }
}
