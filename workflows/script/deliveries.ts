import type { JournaledResult } from "../../protocol/runs/journal.js";
import type { Outcome } from "../../protocol/work/calls.js";

export interface Ready {
  id: string;
  outcome: Outcome;
  /** The pass that journaled it. A live result has none. */
  pass?: number;
}

/**
 * Decides the order in which the script gets its results: the earliest journaled one that it has asked for, and a
 * live one only when no journaled one waits. So a script that is run again meets every race as it did before.
 */
export class Deliveries {
  private readonly journal: readonly JournaledResult[];
  private readonly positions: Map<string, number>;
  /** Positions in the journal, latest first. */
  private readonly claimed: number[] = [];
  private isSorted = true;
  private readonly live: Ready[] = [];

  constructor(journal: readonly JournaledResult[]) {
    this.journal = journal;
    this.positions = new Map(journal.map(({ id }, position) => [id, position]));
  }

  find(id: string): JournaledResult | undefined {
    return this.journal[this.positions.get(id) ?? -1];
  }

  /** Queues the call's journaled result, and says whether it has one. */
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

  next(): Ready | undefined {
    if (!this.isSorted) this.claimed.sort((a, b) => b - a);
    this.isSorted = true;
    const position = this.claimed.pop();
    return position === undefined ? this.live.shift() : this.journal[position];
  }
}
