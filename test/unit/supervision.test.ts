import fc from "fast-check";
import { expect, test } from "vitest";
import { parseBudget } from "../../protocol/work/budget.js";
import { NO_USAGE } from "../../protocol/work/usage.js";
import { BudgetAllocator } from "../../workflows/supervisor/budget-allocator.js";

test.each([
  ["500k", "tokens", 500_000],
  ["1.5M", "tokens", 1_500_000],
  ["20,000", "tokens", 20_000],
  ["$0.50", "usd", 0.5],
])("the budget %s", (text, unit, amount) => {
  expect(parseBudget(text)).toEqual({ unit, amount });
});

test.each(["", "0", "-5", "$0", "5 dollars", "1,5k", "0.2"])("the budget %j is refused", (text) => {
  expect(() => parseBudget(text)).toThrow(/--budget must be/);
});

test("however the agents' calls interleave, a budget is reached, and overshot by at most one call for each", () => {
  const calls = fc.array(fc.tuple(fc.nat(7), fc.integer({ min: 1, max: 100 })), { minLength: 1 });
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 8 }),
      fc.integer({ min: 1, max: 5000 }),
      calls,
      (concurrency, amount, steps) => {
        const allocator = new BudgetAllocator({ concurrency, budget: { unit: "tokens", amount } }, {});
        const agents = Array.from({ length: concurrency }, (_, id) => ({ id: `${id}`, spent: 0 }));
        for (let turn = 0; !allocator.pause; turn++) {
          const [pick, cost] = steps[turn % steps.length];
          for (const idle of agents) if (!idle.upTo && allocator.free > 0) idle.upTo = allocator.grant(idle.id);
          const working = agents.filter(({ upTo }) => upTo);
          const agent = working[pick % working.length];
          agent.spent += cost;
          if (agent.spent <= agent.upTo.amount) continue;
          allocator.settle(agent.id, { inputTokens: agent.spent, outputTokens: 0, costUsd: 0 });
          agent.upTo = undefined;
        }
        const spent = agents.reduce((sum, agent) => sum + agent.spent, 0);
        expect(spent).toBeGreaterThanOrEqual(amount);
        expect(spent).toBeLessThanOrEqual(amount + concurrency * 100);
      },
    ),
  );
});

test("with no budget, each doubling of the cost past $5 is an expense, or of the tokens if there is no price", () => {
  const allocator = new BudgetAllocator({ concurrency: 1 }, {});
  const flagsAt = (inputTokens, costUsd) => {
    allocator.settle("a", { inputTokens, outputTokens: 0, costUsd });
    return allocator.takeCostWarning()?.flags;
  };
  expect([4.9, 5, 9, 10.5].map((cost) => flagsAt(1, cost))).toEqual([
    undefined,
    "--budget '$10'",
    undefined,
    "--budget '$21'",
  ]);
  expect([4e6, 6e6].map((tokens) => flagsAt(tokens, null))).toEqual([undefined, "--budget 12000k"]);
  allocator.setBudget({ unit: "tokens", amount: 1e9 }, NO_USAGE);
  expect(flagsAt(1e8, null)).toBeUndefined();
});
