import { CancellationScope, Trigger } from "@temporalio/workflow";
import type { Timers } from "./timers.js";

/** A batch is submitted once no call has joined it for this long, and no task that could add one is working. */
const QUIET_MS = 1000;
const LONGEST_GATHERING_MS = 30_000;

interface Hooks {
  isBusy(): boolean;
  /** Submits and polls, and resolves with those of the calls that are ready. */
  follow(requests: string[]): Promise<string[]>;
}

/** Gathers the model calls that agents have queued into batches, and wakes each agent once its call has a result. */
export class BatchQueue {
  private readonly root = CancellationScope.current();
  private readonly timers: Timers;
  private readonly hooks: Hooks;
  private readonly waiters = new Map<string, Trigger<void>>();
  private gathered = new Set<string>();

  constructor(timers: Timers, hooks: Hooks) {
    this.timers = timers;
    this.hooks = hooks;
  }

  /** Cancelling the caller's scope withdraws a call that has not been submitted yet. */
  async wait(request: string): Promise<void> {
    const ready = new Trigger<void>();
    this.waiters.set(request, ready);
    const isFirst = this.gathered.size === 0;
    this.gathered.add(request);
    if (isFirst) this.gather(Date.now() + LONGEST_GATHERING_MS);
    try {
      await ready;
    } finally {
      this.waiters.delete(request);
    }
  }

  private gather(until: number): void {
    const { size } = this.gathered;
    this.timers.set(Date.now() + QUIET_MS, "more calls for a batch", () => {
      if ((this.gathered.size > size || this.hooks.isBusy()) && Date.now() < until) return this.gather(until);
      const requests = [...this.gathered];
      this.gathered = new Set();
      this.root
        .run(() => this.follow(requests))
        .catch((error: unknown) => {
          for (const request of requests) this.waiters.get(request)?.reject(error);
        });
    });
  }

  private async follow(requests: string[]): Promise<void> {
    const rest = new Set(requests);
    for (;;) {
      for (const request of rest) if (!this.waiters.has(request)) rest.delete(request);
      if (rest.size === 0) return;
      for (const request of await this.hooks.follow([...rest])) {
        rest.delete(request);
        this.waiters.get(request)?.resolve();
      }
    }
  }
}
