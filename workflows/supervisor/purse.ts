import type { Limits, Pause } from "../../protocol/runs/run.js";
import { plural } from "../../protocol/text.js";
import type { Budget } from "../../protocol/work/tasks.js";
import { amountOf, NO_USAGE, sumUsage, tokensOf, type Usage, usageSince } from "../../protocol/work/usage.js";

const UNKNOWN_PRICE: Pause = {
  reason: "The budget is in dollars, but a model in use has no known price. Give the budget in tokens.",
  flags: "--budget 1m",
};

/**
 * Shares the budget out. Each working agent holds a share that no other can spend, and comes back when it is gone, so
 * the budget is overshot by at most one model call for each of them.
 */
export class Purse {
  /** All that has ever been spent. */
  total = NO_USAGE;
  private readonly concurrency: number;
  private readonly spending = new Map<string, Usage>();
  private readonly shares = new Map<string, number>();
  private budget: Budget | undefined;
  private spentBefore = NO_USAGE;

  constructor({ budget, concurrency }: Limits, spending: Record<string, Usage>) {
    this.budget = budget;
    this.concurrency = concurrency;
    for (const [task, usage] of Object.entries(spending)) this.settle(task, usage);
  }

  /** The budget is for what is spent beyond `spentBefore`. */
  limit(budget: Budget | undefined, spentBefore: Usage): void {
    if (budget?.unit !== this.budget?.unit) this.shares.clear();
    this.budget = budget;
    this.spentBefore = spentBefore;
  }

  /** What is neither spent nor held by a working agent. */
  get free(): number {
    const { budget, spent } = this;
    if (!budget) return Infinity;
    return spent === null ? 0 : [...this.shares.values()].reduce((rest, share) => rest - share, budget.amount - spent);
  }

  /** Gives the task a share, as the most that it may have spent in all. */
  grant(task: string): Budget | undefined {
    const { budget, concurrency } = this;
    if (!budget) return undefined;
    const share = Math.max(0, this.free) / concurrency;
    this.shares.set(task, share);
    return { unit: budget.unit, amount: (amountOf(this.spending.get(task) ?? NO_USAGE, budget.unit) ?? 0) + share };
  }

  /** Takes the task's share back. `usage` is all that it has ever spent. */
  settle(task: string, usage = NO_USAGE): void {
    const before = this.spending.get(task) ?? NO_USAGE;
    this.shares.delete(task);
    if (tokensOf(usage) < tokensOf(before)) return;
    this.total = sumUsage([this.total, usageSince(before, usage)]);
    this.spending.set(task, usage);
  }

  /** Why no agent can go on, once the budget is gone. */
  get pause(): Pause | undefined {
    const { budget, spent } = this;
    if (!budget || this.shares.size > 0 || this.free > 0) return undefined;
    if (spent === null) return UNKNOWN_PRICE;
    const doubled = 2 * Math.max(budget.amount, spent);
    return budget.unit === "usd"
      ? { reason: `The budget of $${budget.amount} is spent.`, flags: `--budget '$${Math.ceil(doubled)}'` }
      : {
          reason: `The budget of ${plural(budget.amount, "token")} is spent.`,
          flags: `--budget ${Math.ceil(doubled / 1000)}k`,
        };
  }

  /** `null` if the budget is in dollars, and a price is unknown. */
  private get spent(): number | null {
    return amountOf(usageSince(this.spentBefore, this.total), this.budget?.unit ?? "tokens");
  }
}
