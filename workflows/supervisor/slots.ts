import { Trigger } from "@temporalio/workflow";

/** Lets a number of holders through at once: those that have had a turn before, and then the rest in order. */
export class Slots {
  held = 0;
  private readonly capacity: () => number;
  private readonly returning = new Set<Trigger<void>>();
  private readonly newcomers = new Set<Trigger<void>>();

  constructor(capacity: () => number) {
    this.capacity = capacity;
  }

  get queued(): number {
    return this.returning.size + this.newcomers.size;
  }

  /** Cancelling the caller's scope gives up its place in the queue. */
  async hold<T>(isReturning: boolean, work: () => Promise<T>): Promise<T> {
    const queue = isReturning ? this.returning : this.newcomers;
    const turn = new Trigger<void>();
    queue.add(turn);
    this.admit();
    try {
      await turn;
      return await work();
    } finally {
      if (!queue.delete(turn)) this.held--;
      this.admit();
    }
  }

  /** To be called when the capacity may have grown. */
  admit(): void {
    for (const queue of [this.returning, this.newcomers]) {
      for (const turn of queue) {
        if (this.held >= this.capacity()) return;
        queue.delete(turn);
        this.held++;
        turn.resolve();
      }
    }
  }
}
