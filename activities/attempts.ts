import { Context } from "@temporalio/activity";

const HEARTBEAT_EVERY_MS = 500;

interface Work {
  result: Promise<unknown>;
  controller: AbortController;
}

/**
 * Keeps each task's work apart from Temporal's attempts at it. After an outage or a laptop's sleep, Temporal times an
 * attempt out while it still lives. The next attempt joins the same work, so no model call is lost or made twice.
 */
export class Attempts {
  private readonly running = new Map<string, Work>();
  private isClosed = false;

  /** Heartbeats until the task's work is done, starting it if need be. Only a requested cancellation aborts it. */
  async join<T>(task: string, start: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const context = Context.current();
    const work = this.running.get(task) ?? this.begin(task, start);
    const heartbeats = setInterval(() => context.heartbeat(), HEARTBEAT_EVERY_MS);
    try {
      return (await Promise.race([work.result, context.cancelled])) as T;
    } finally {
      clearInterval(heartbeats);
      if (context.cancellationDetails?.cancelRequested) work.controller.abort();
    }
  }

  async abortAll(): Promise<void> {
    this.isClosed = true;
    const works = [...this.running.values()];
    for (const { controller } of works) controller.abort();
    await Promise.allSettled(works.map(({ result }) => result));
  }

  private begin(task: string, start: (signal: AbortSignal) => Promise<unknown>): Work {
    if (this.isClosed) throw new Error("The run takes no more work.");
    const controller = new AbortController();
    const work = { controller, result: start(controller.signal).finally(() => this.running.delete(task)) };
    this.running.set(task, work);
    return work;
  }
}
