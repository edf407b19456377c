import { once } from "node:events";
import { packagePath } from "../../project/paths.js";
import { spawnDetached } from "../../project/system/processes.js";
import type { RunEnvironment } from "../environment.js";
import { hostPath } from "../record.js";
import type { Queue } from "./outbox.js";

/** A sender that itself fails this often in a row, as on a broken config, is not started again until the next run asks. */
const MAX_CRASHES = 5;
const CRASH_DELAY_MS = 2000;

/** Starts a sender whenever one queue has something due. */
export class QueueRunner {
  private readonly queue: Queue;
  private environment: RunEnvironment;
  private dueAt: number | undefined;
  private isSending = false;
  private crashes = 0;

  constructor(queue: Queue, environment: RunEnvironment) {
    this.queue = queue;
    this.environment = environment;
  }

  get isBusy(): boolean {
    return this.isSending || this.dueAt !== undefined;
  }

  /** Looks at the queue now, and uses this environment from now on, if one is given. */
  wake(environment = this.environment): void {
    this.environment = environment;
    this.crashes = 0;
    this.dueAt = 0;
    this.check();
  }

  check(): void {
    if (this.isSending || this.dueAt === undefined || this.dueAt > Date.now()) return;
    this.dueAt = undefined;
    this.isSending = true;
    void this.send()
      .catch(console.error)
      .finally(() => {
        this.isSending = false;
      });
  }

  private async send(): Promise<void> {
    const { queue } = this;
    const { node, variables, startIn } = this.environment;
    if (queue.pending().length === 0) return;
    const args = [packagePath("dist", "host", "notifications", "sender.js"), queue.path];
    const sender = await spawnDetached(node, args, { log: hostPath("host.log"), cwd: startIn, env: variables });
    const [exitCode] = (await once(sender, "exit")) as [number | null];
    this.crashes = exitCode === 0 ? 0 : this.crashes + 1;
    if (this.crashes >= MAX_CRASHES || queue.pending().length === 0) return;
    this.dueAt ??= Math.max(queue.failure()?.retryAt ?? 0, Date.now() + this.crashes * CRASH_DELAY_MS);
  }
}
