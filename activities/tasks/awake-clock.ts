const TICK_MS = 250;
/** A tick this late means that the process was frozen, or the machine asleep. */
const LONGEST_STEP_MS = 1000;

/** Counts only the time in which this process runs, so that a freeze or a sleep does not count as an agent's time. */
export class AwakeClock {
  private lastTick = performance.now();
  private elapsed = 0;

  constructor() {
    setInterval(() => this.now(), TICK_MS).unref();
  }

  now(): number {
    const tick = performance.now();
    this.elapsed += Math.min(tick - this.lastTick, LONGEST_STEP_MS);
    this.lastTick = tick;
    return this.elapsed;
  }
}
