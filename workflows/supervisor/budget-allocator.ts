import type { Limits, Pause } from "../../protocol/runs/run.js";
import { type Budget, formatBudget } from "../../protocol/work/budget.js";
import { amountOf, NO_USAGE, sumUsage, tokensOf, type Usage, usageSince } from "../../protocol/work/usage.js";

const UNKNOWN_PRICE: Pause = {
  reason:
    "The budget is in dollars, but a model in use has no known price. Give the budget in tokens. For later runs, you can set its price under [prices] in config.toml.",
  flags: "--budget 1m",
};

/** With no budget, the user is warned at this amount and at each doubling. Tokens are used if a price is unknown. */
const COST_WARNING_THRESHOLD = { usd: 5, tokens: 5_000_000 };
/** With no budget, an agent reports back after this many tokens, so that its spending is visible while it works. */
const REPORT_EVERY_TOKENS = 1_000_000;

function flagsFor({ unit, amount }: Budget): string {
  return unit === "usd" ? `--budget '$${Math.ceil(amount)}'` : `--budget ${Math.ceil(amount / 1000)}k`;
}

/**
 * Divides the budget among agents. Each working agent holds a share that no other can spend, and suspends when its
 * share is used up, so the budget is exceeded by at most one model call per agent.
 */
export class BudgetAllocator {
  /** All that has ever been spent. */
  total = NO_USAGE;
  private readonly concurrency: number;
  private readonly spending = new Map<string, Usage>();
  private readonly shares = new Map<string, number>();
  private budget: Budget | undefined;
  private spentBefore = NO_USAGE;
  private lastWarningKey: string | undefined;

  constructor({ budget, concurrency }: Limits, spending: Record<string, Usage>) {
    this.budget = budget;
    this.concurrency = concurrency;
    for (const [task, usage] of Object.entries(spending)) this.settle(task, usage);
  }

  /** Sets the budget, which applies to spending beyond `spentBefore`. */
  setBudget(budget: Budget | undefined, spentBefore: Usage): void {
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

  /** Reserves a share for the task. Returns the limit on the task's cumulative spending. */
  grant(task: string): Budget {
    const { budget, concurrency } = this;
    const before = this.spending.get(task) ?? NO_USAGE;
    if (!budget) return { unit: "tokens", amount: tokensOf(before) + REPORT_EVERY_TOKENS };
    this.shares.delete(task);
    const share = Math.max(0, this.free) / concurrency;
    this.shares.set(task, share);
    return { unit: budget.unit, amount: (amountOf(before, budget.unit) ?? 0) + share };
  }

  /** Holds a share for a call that has been made, and whose cost is not yet known. */
  setAside(task: string, expected: Usage): void {
    if (this.budget) this.shares.set(task, amountOf(expected, this.budget.unit) ?? Infinity);
  }

  /** Releases the task's share, and records `usage`, which is the task's cumulative spending. */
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
    const flags = flagsFor({ ...budget, amount: 2 * Math.max(budget.amount, spent) });
    return { reason: `The budget of ${formatBudget(budget)} is spent.`, flags };
  }

  /**
   * With no budget, returns a warning once per threshold reached. `key` identifies it, and `flags` suggest a budget.
   */
  takeCostWarning(): { key: string; spent: Usage; flags: string } | undefined {
    const spent = usageSince(this.spentBefore, this.total);
    const unit = spent.costUsd === null ? "tokens" : "usd";
    const amount = spent.costUsd ?? tokensOf(spent);
    const key = `${tokensOf(this.spentBefore)}/${unit}/${Math.floor(Math.log2(amount / COST_WARNING_THRESHOLD[unit]))}`;
    if (this.budget || amount < COST_WARNING_THRESHOLD[unit] || key === this.lastWarningKey) return undefined;
    this.lastWarningKey = key;
    return { key, spent, flags: flagsFor({ unit, amount: 2 * amount }) };
  }

  /** `null` if the budget is in dollars, and a price is unknown. */
  private get spent(): number | null {
    return amountOf(usageSince(this.spentBefore, this.total), this.budget?.unit ?? "tokens");
  }
}
