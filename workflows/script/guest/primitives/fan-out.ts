import type { Dialect } from "../../../../protocol/setup/script.js";
import { formatCount } from "../../../../protocol/text.js";
import { CallScope } from "../call-scope.js";
import { recordFailure } from "../errors.js";

type Stage = (previous: unknown, item: unknown, index: number) => unknown;

const MAX_ITEMS = 20_000;
const MAX_DEPTH = 50;

const TOO_MANY = `parallel() and pipeline() take at most ${formatCount(MAX_ITEMS)} items. Give each agent several, or await one batch after another.`;
const TOO_DEEP = `parallel() and pipeline() nest at most ${MAX_DEPTH} deep. Use a loop in place of the recursion.`;

let fanOuts = 0;

/** Like `Array.from`, but bounded, since an iterator may be infinite. */
function collect(values: Iterable<unknown>): unknown[] {
  const list: unknown[] = [];
  for (const value of values) if (list.push(value) > MAX_ITEMS) throw new RangeError(TOO_MANY);
  return list;
}

function listOf(value: unknown, usage: string): unknown[] {
  if (CallScope.current.depth >= MAX_DEPTH) throw new RangeError(TOO_DEEP);
  if (typeof value === "object" && value !== null && Symbol.iterator in value)
    return collect(value as Iterable<unknown>);
  const given =
    value instanceof Promise ? "a promise. Is an await missing?" : `${value === null ? "null" : typeof value}.`;
  throw new TypeError(`${usage}, but was given ${given}`);
}

/**
 * Runs `work` for all entries at once, each in its own call scope. An entry that throws is recorded and gives `null`.
 */
async function fanOut(
  label: string,
  entries: unknown[],
  work: (entry: unknown, index: number, callScope: CallScope) => unknown,
): Promise<unknown[]> {
  const parent = CallScope.current;
  const number = ++fanOuts;
  const results = await Promise.all(
    entries.map((entry, index) =>
      CallScope.fork(`${number}.${index}`, async (callScope) => {
        try {
          return await work(entry, index, callScope);
        } catch (error) {
          recordFailure(`${label} ${index + 1}`, error);
          return null;
        }
      }),
    ),
  );
  CallScope.current = parent;
  return results;
}

export function parallel(tasks: unknown, more: unknown): Promise<unknown[]> {
  if (typeof more === "function")
    throw new TypeError(
      "parallel() takes one list of tasks. To call a function for each item, use pipeline(items, fn).",
    );
  const entries = listOf(tasks, "parallel() takes a list of functions or promises");
  return fanOut("parallel entry", entries, (task) => (typeof task === "function" ? (task as () => unknown)() : task));
}

export function pipeline(dialect: Dialect, items: unknown, stages: unknown[]): Promise<unknown[]> {
  const entries = listOf(items, "pipeline() takes a list of items first");
  if (!stages.every((stage): stage is Stage => typeof stage === "function")) {
    throw new TypeError("Each stage of pipeline(items, ...stages) must be a function of (previous, item, index).");
  }
  return fanOut("pipeline item", entries, async (item, index, callScope) => {
    let previous = item;
    for (const stage of stages) {
      CallScope.current = callScope;
      previous = await stage(previous, item, index);
      if (previous === null && dialect === "claude") break;
    }
    return previous;
  });
}
