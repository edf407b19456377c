import type { RunEvent } from "./events.js";

const HALTS = new Set<RunEvent["type"]>(["run.paused", "run.interrupted", "run.ended"]);
/** These may also be written while a run is halted: by a model call that was in flight, or by `stop`. */
const PASSIVE = new Set<RunEvent["type"]>(["warning", "failure", "stale", "provider.answered", "batch.submitted"]);

/**
 * How long the run has been going over all its passes, without the time for which it was paused, ended or noted as
 * interrupted. Pass `now` if it is still going.
 */
export function activeMs(events: Iterable<Pick<RunEvent, "type" | "at">>, now?: number): number {
  let total = 0;
  let latest: number | undefined;
  for (const { type, at } of events) {
    if (latest === undefined && PASSIVE.has(type)) continue;
    // Events are dated by several clocks, so they can be slightly out of order.
    const time = Math.max(at, latest ?? at);
    total += time - (latest ?? time);
    latest = HALTS.has(type) ? undefined : time;
  }
  return total + (latest === undefined || now === undefined ? 0 : Math.max(0, now - latest));
}
