import { Trigger } from "@temporalio/workflow";

/**
 * The order of admission: work that collects a batch's reply, work that has held a slot before, new work, and then work
 * that keeps being throttled.
 */
const PRIORITIES = ["collecting", "returning", "new", "last"] as const;
export type Priority = (typeof PRIORITIES)[number];

interface Waiter {
  admitted: Trigger<void>;
  /** The waiter's position in the order of arrival. */
  ticket: number;
}

interface Group {
  held: number;
  queues: Record<Priority, Set<Waiter>>;
}

/** A semaphore that admits waiters by priority, then by arrival. Each group has its own limit, and blocks no other. */
export class Slots {
  held = 0;
  queued = 0;
  private readonly capacity: (priority: Priority) => number;
  private readonly capacityOf: (group: string) => number;
  private readonly groups = new Map<string, Group>();
  private tickets = 0;

  constructor(capacity: (priority: Priority) => number, capacityOf: (group: string) => number = () => Infinity) {
    this.capacity = capacity;
    this.capacityOf = capacityOf;
  }

  /** Cancelling the caller's scope gives up its place in the queue. */
  async hold<T>(
    { priority, group: name = "" }: { priority: Priority; group?: string },
    work: () => Promise<T>,
  ): Promise<T> {
    const group = this.groups.get(name) ?? {
      held: 0,
      queues: { collecting: new Set(), returning: new Set(), new: new Set(), last: new Set() },
    };
    this.groups.set(name, group);
    const waiter = { admitted: new Trigger<void>(), ticket: this.tickets++ };
    group.queues[priority].add(waiter);
    this.queued++;
    this.admit();
    try {
      await waiter.admitted;
      return await work();
    } finally {
      if (group.queues[priority].delete(waiter)) this.queued--;
      else this.count(group, -1);
      this.admit();
    }
  }

  /** Call this whenever a capacity may have grown. */
  admit(): void {
    for (const priority of PRIORITIES) {
      for (let next = this.first(priority); next && this.held < this.capacity(priority); next = this.first(priority)) {
        next.group.queues[priority].delete(next.waiter);
        this.queued--;
        this.count(next.group, 1);
        next.waiter.admitted.resolve();
      }
    }
  }

  /** The earliest waiter of this priority whose group has room. */
  private first(priority: Priority): { group: Group; waiter: Waiter } | undefined {
    const heads = [...this.groups].flatMap(([name, group]) => {
      const [waiter] = group.queues[priority];
      return waiter && group.held < this.capacityOf(name) ? [{ group, waiter }] : [];
    });
    return heads.sort((a, b) => a.waiter.ticket - b.waiter.ticket)[0];
  }

  private count(group: Group, change: 1 | -1): void {
    group.held += change;
    this.held += change;
  }
}
