import { UsageError } from "../errors.js";
import { plural } from "../text.js";
import { amountOf, type Usage } from "./usage.js";

/** An amount of spending: input plus output tokens, or dollars. */
export interface Budget {
  unit: "tokens" | "usd";
  amount: number;
}

const MULTIPLES: Record<string, number> = { k: 1e3, m: 1e6 };

export function parseBudget(given: number | string, name = "--budget"): Budget {
  const text = String(given)
    .trim()
    .replace(/(?<=\d)[,_](?=\d{3}(?!\d))/g, "");
  const [, dollar, digits, multiple = ""] = /^\+?(\$)?(\d+(?:\.\d+)?|\.\d+)([km])?$/i.exec(text) ?? [];
  const amount = Number(digits) * (MULTIPLES[multiple.toLowerCase()] ?? 1);
  if (dollar && amount > 0) return { unit: "usd", amount };
  if (amount >= 1) return { unit: "tokens", amount: Math.round(amount) };
  throw new UsageError(
    `${name} must be tokens, such as 500k, or dollars in single quotes, such as '$5'. It was "${given}".`,
  );
}

export function formatBudget({ unit, amount }: Budget): string {
  return unit === "usd" ? `$${amount}` : plural(amount, "token");
}

/** Returns `wanted` if it is known to be within `limit`, and otherwise `limit`. */
export function budgetWithin(wanted: Budget | undefined, limit: Budget | undefined): Budget | undefined {
  return wanted && (!limit || (wanted.unit === limit.unit && wanted.amount < limit.amount)) ? wanted : limit;
}

/**
 * The budget for a run that may use the rest of its turn's budget. It includes what the run spent in earlier passes.
 */
export function restOfBudget({ unit, amount }: Budget, spent: { turn: Usage; run: Usage }): Budget {
  const rest = Math.max(0, amount - (amountOf(spent.turn, unit) ?? amount)) + (amountOf(spent.run, unit) ?? 0);
  return { unit, amount: unit === "usd" ? Number(rest.toFixed(4)) : rest };
}
