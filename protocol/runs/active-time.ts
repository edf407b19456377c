import type { RunEvent } from "./events.js";

const HALTS = new Set<RunEvent["type"]>(["run.paused", "run.interrupted", "run.ended"]);
/** These may also be written while a run is halted: by a model call that was in flight, or by `stop`. */
const PASSIVE = new Set<RunEvent["type"]>(["warning", "failure", "stale", "provider.answered", "batch.submitted"]);

/** Counts how long a run has been going over all its passes, without the time for which it was paused, ended or noted as interrupted. */
export class ActiveClock {
  private total = 0;
  private latest: number | undefined;

  /** Returns the clock's reading at this event. */
  add({ type, at }: RunEvent): number {
    if (this.latest === undefined && PASSIVE.has(type)) return this.total;
    // Events are dated by several clocks, so they can be slightly out of order.
    const time = Math.max(at, this.latest ?? at);
    this.total += time - (this.latest ?? time);
    this.latest = HALTS.has(type) ? undefined : time;
    return this.total;
  }

  /** Pass `now` if the run is still going. */
  read(now?: number): number {
    return this.total + (this.latest === undefined || now === undefined ? 0 : Math.max(0, now - this.latest));
  }
}

export function activeMs(events: Iterable<RunEvent>, now?: number): number {
  const clock = new ActiveClock();
  for (const event of events) clock.add(event);
  return clock.read(now);
}
