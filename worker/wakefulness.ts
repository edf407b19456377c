const TICK_MS = 250;
/** A tick this late means that the process was frozen, or the machine asleep. */
const GAP_MS = 2000;

/** Knows how long this process has run without a break, so that time spent frozen is held against nobody. */
export class Wakefulness {
  private lastTick = Date.now();
  private wokeAt = this.lastTick;

  constructor() {
    setInterval(() => this.awakeSince(), TICK_MS).unref();
  }

  awakeSince(): number {
    const now = Date.now();
    if (now - this.lastTick > GAP_MS) this.wokeAt = now;
    this.lastTick = now;
    return this.wokeAt;
  }
}
