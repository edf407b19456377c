import type { JournaledResult } from "../../protocol/runs/journal.js";
import type { Outcome } from "../../protocol/work/calls.js";

export interface ReadyResult {
  id: string;
  outcome: Outcome;
  /** The pass that journaled the result. Unset for a live result. */
  pass?: number;
}

/**
 * Decides the order in which the script gets its results: first the earliest journaled result that it has asked for,
 * and a live result only when no journaled one is queued. So every race resolves the same way when a script reruns.
 */
export class Deliveries {
  private readonly journal: readonly JournaledResult[];
  private readonly positions: Map<string, number>;
  /** The journal positions of the queued results, latest first. */
  private readonly claimed: number[] = [];
  private isSorted = true;
  private readonly live: ReadyResult[] = [];

  constructor(journal: readonly JournaledResult[]) {
    this.journal = journal;
    this.positions = new Map(journal.map(({ id }, position) => [id, position]));
  }

  find(id: string): JournaledResult | undefined {
    return this.journal[this.positions.get(id) ?? -1];
  }

  /** Queues the call's journaled result. Returns false if there is none. */
  claim(id: string): boolean {
    const position = this.positions.get(id);
    if (position === undefined) return false;
    this.isSorted &&= position < (this.claimed.at(-1) ?? Infinity);
    this.claimed.push(position);
    return true;
  }

  arrive(id: string, outcome: Outcome): void {
    this.live.push({ id, outcome });
  }

  get isEmpty(): boolean {
    return this.claimed.length + this.live.length === 0;
  }

  next(): ReadyResult | undefined {
    if (!this.isSorted) this.claimed.sort((a, b) => b - a);
    this.isSorted = true;
    const position = this.claimed.pop();
    return position === undefined ? this.live.shift() : this.journal[position];
  }
}
