import type { Limits, Pause } from "../../protocol/runs/run.js";
import { plural } from "../../protocol/text.js";
import type { Budget } from "../../protocol/work/tasks.js";
import { amountOf, NO_USAGE, type Usage } from "../../protocol/work/usage.js";

const UNKNOWN_PRICE: Pause = {
  reason: "The budget is in dollars, but a model of this run has no known price. Give the budget in tokens.",
  flags: "--budget 1m",
};

/**
 * Shares the budget out. Each working agent holds a share that no other can spend, and comes back when it is gone, so
 * the budget is overshot by at most one model call for each of them.
 */
export class Purse {
  private readonly limits: Limits;
  private readonly spending = new Map<string, number>();
  private readonly shares = new Map<string, number>();
  private spent = 0;
  private isPriceUnknown = false;

  constructor(limits: Limits, spending: Record<string, Usage>) {
    this.limits = limits;
    for (const [task, usage] of Object.entries(spending)) this.settle(task, usage);
  }

  /** What is neither spent nor held by a working agent. */
  get free(): number {
    const { budget } = this.limits;
    if (!budget) return Infinity;
    return this.isPriceUnknown
      ? 0
      : [...this.shares.values()].reduce((rest, share) => rest - share, budget.amount - this.spent);
  }

  /** Gives the task a share, as the most that it may have spent in all. */
  grant(task: string): Budget | undefined {
    const { budget, concurrency } = this.limits;
    if (!budget) return undefined;
    const share = Math.max(0, this.free) / concurrency;
    this.shares.set(task, share);
    return { unit: budget.unit, amount: (this.spending.get(task) ?? 0) + share };
  }

  /** Takes the task's share back. `usage` is all that it has ever spent. */
  settle(task: string, usage = NO_USAGE): void {
    const amount = amountOf(usage, this.limits.budget?.unit ?? "tokens");
    const before = this.spending.get(task) ?? 0;
    const now = Math.max(before, amount ?? 0);
    this.isPriceUnknown ||= amount === null;
    this.spent += now - before;
    this.spending.set(task, now);
    this.shares.delete(task);
  }

  /** Why no agent can go on, once the budget is gone. */
  get pause(): Pause | undefined {
    const { budget } = this.limits;
    if (!budget || this.shares.size > 0 || this.free > 0) return undefined;
    if (this.isPriceUnknown) return UNKNOWN_PRICE;
    const doubled = 2 * Math.max(budget.amount, this.spent);
    return budget.unit === "usd"
      ? { reason: `The budget of $${budget.amount} is spent.`, flags: `--budget '$${Math.ceil(doubled)}'` }
      : {
          reason: `The budget of ${plural(budget.amount, "token")} is spent.`,
          flags: `--budget ${Math.ceil(doubled / 1000)}k`,
        };
  }
}
