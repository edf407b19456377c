import { notifyOf, sendQueued, watchRun } from "../control/notify.js";
import { log } from "../engine/log.js";
import { troubleWith } from "../host/notifications/health.js";
import { Outbox } from "../host/notifications/outbox.js";
import type { Receiver } from "../host/notifications/receivers.js";
import { readInbox } from "../project/records/report.js";
import type { RunFolder } from "../project/records/run-folder.js";
import type { RunWriter } from "../project/records/run-writer.js";
import { waitUntil } from "../project/system/wait.js";

/** What enters the inbox within this time shares a notification, and what is decided within it gets none. */
const GATHER_MS = 3000;
/** While the items of one notification still wait, the next is held back for this long. */
const QUIET_MS = 60_000;
const CI_TIMEOUT_MS = 15_000;

/** Decides when a worker tells of its run. With no `[notify]`, it does nothing after reading the config. */
export class RunNotifier {
  private readonly folder: RunFolder;
  private readonly receivers: Receiver[];
  private timer: NodeJS.Timeout | undefined;
  private told = { items: new Set<string>(), at: 0 };

  private constructor(folder: RunFolder, receivers: Receiver[]) {
    this.folder = folder;
    this.receivers = receivers;
  }

  static async open(folder: RunFolder): Promise<RunNotifier> {
    return new RunNotifier(folder, await watchRun(folder));
  }

  /** Tells of the waits and the pause that the writer records, and warns of a receiver that will not get them. */
  async follow(writer: RunWriter): Promise<void> {
    if (this.receivers.length === 0) return;
    writer.onEvent = ({ type }) => {
      // A paused run's worker stays for its model calls in flight, which can take minutes.
      if (type === "inbox" || type === "run.paused") this.schedule();
    };
    // An earlier worker may have died before it told of the inbox.
    this.schedule();
    try {
      for (const receiver of this.receivers) {
        const text = troubleWith(receiver, new Outbox(process.env));
        if (text) await writer.emit(`notify/${receiver.kind}`, { type: "warning", text });
      }
    } catch (error) {
      log("The outbox cannot be read", error);
    }
    void sendQueued(this.folder.projectRoot);
  }

  /** Tells of the state that this worker leaves the run in. */
  async close(): Promise<void> {
    clearTimeout(this.timer);
    if (this.receivers.length === 0) return;
    await notifyOf(this.folder, { isLeaving: true });
    // The command that follows the run returns when this worker exits, and a CI job then loses its machine.
    if (process.env["CI"]) await waitUntil(() => this.isSentOrFailing(), CI_TIMEOUT_MS).catch(() => undefined);
  }

  private isSentOrFailing(): boolean {
    const outbox = new Outbox(process.env);
    return this.receivers.every(
      (receiver) => troubleWith(receiver, outbox) !== undefined || outbox.queue(receiver.queue).pending().length === 0,
    );
  }

  private schedule(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.tell().catch((error: unknown) => log("A notification is not sent", error));
    }, GATHER_MS);
  }

  private async tell(): Promise<void> {
    const { folder, told } = this;
    if (!folder.manifest().paused) {
      const items = readInbox(folder).map(({ id }) => id);
      if (items.every((id) => told.items.has(id))) return;
      if (items.some((id) => told.items.has(id)) && performance.now() - told.at < QUIET_MS) return this.schedule();
      this.told = { items: new Set(items), at: performance.now() };
    }
    await notifyOf(folder);
  }
}
