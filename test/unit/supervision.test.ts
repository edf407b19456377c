import { createServer } from "node:http";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { createFetch } from "../../activities/models/transport.js";
import { parseBudget } from "../../protocol/work/budget.js";
import { Purse } from "../../workflows/supervisor/purse.js";
import { listen } from "../support/machine.js";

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
        const purse = new Purse({ concurrency, budget: { unit: "tokens", amount } }, {});
        const agents = Array.from({ length: concurrency }, (_, id) => ({ id: `${id}`, spent: 0 }));
        for (let turn = 0; !purse.pause; turn++) {
          const [pick, cost] = steps[turn % steps.length];
          for (const idle of agents) if (!idle.upTo && purse.free > 0) idle.upTo = purse.grant(idle.id);
          const working = agents.filter(({ upTo }) => upTo);
          const agent = working[pick % working.length];
          agent.spent += cost;
          if (agent.spent <= agent.upTo.amount) continue;
          purse.settle(agent.id, { inputTokens: agent.spent, outputTokens: 0, costUsd: 0 });
          agent.upTo = undefined;
        }
        const spent = agents.reduce((sum, agent) => sum + agent.spent, 0);
        expect(spent).toBeGreaterThanOrEqual(amount);
        expect(spent).toBeLessThanOrEqual(amount + concurrency * 100);
      },
    ),
  );
});

test("a response that falls silent is dropped, before its headers or after", async () => {
  const server = createServer((request, response) => request.url === "/begun" && response.write("data"));
  onTestFinished(() => server.close().closeAllConnections());
  const address = `http://127.0.0.1:${await listen(server)}`;
  const causeOf = (path) =>
    createFetch(500)(address + path)
      .then(({ body }) => new Response(body).text())
      .catch((error) => (error.cause ?? error).message);
  expect(await Promise.all([causeOf("/"), causeOf("/begun")])).toEqual(["Headers Timeout Error", "Body Timeout Error"]);
});
