/** Lets a fixed number of holders through at once, in the order in which they asked. */
export class Slots {
  private free: number;
  private readonly waiting = new Set<() => void>();

  constructor(count: number) {
    this.free = count;
  }

  async hold<T>(work: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.add(resolve));
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  private release(): void {
    const [next] = this.waiting;
    if (!next) this.free++;
    else if (this.waiting.delete(next)) next();
  }
}
