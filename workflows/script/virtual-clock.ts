/** The time of a rehearsal or a test. Nothing waits for it: it jumps to the next timer when the script is idle. */
export class VirtualClock {
  private now = 0;
  /** The earliest first. Timers that are due together keep the order in which they were set. */
  private readonly timers: { at: number; fire: () => void }[] = [];

  after(ms: number, fire: () => void): void {
    const at = this.now + ms;
    this.timers.splice(this.timers.findLastIndex((timer) => timer.at <= at) + 1, 0, { at, fire });
  }

  /** Fires the next timer, and returns whether there was one. */
  jump(): boolean {
    const timer = this.timers.shift();
    if (!timer) return false;
    this.now = timer.at;
    timer.fire();
    return true;
  }
}
