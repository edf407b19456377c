import { nondeterministic } from "../../../protocol/setup/script-api.js";
import { isInPackage } from "./bridge.js";

let loads = 0;
let seed = 1;

/**
 * Packages such as lodash and minimatch read the clock or draw a random number as they load, for reasons of their own.
 * They get values that are the same each time.
 */
export function loadingModules(load: () => Promise<void>): Promise<void> {
  loads++;
  return load().finally(() => loads--);
}

function refuseUnlessLoading(call: Parameters<typeof nondeterministic>[0], value: number): number {
  const error = new Error(nondeterministic(call));
  if (loads > 0 && isInPackage(error)) return value;
  throw error;
}

/** The Park-Miller generator. */
function nextRandom(): number {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}

/** Disables the clock and random numbers. Dates that are given a value work as usual, in UTC. */
export function enforceDeterminism(): void {
  Math.random = () => refuseUnlessLoading("Math.random()", nextRandom());
  Date.now = () => refuseUnlessLoading("Date.now()", 0);
  globalThis.Date = new Proxy(Date, {
    apply: (target) => new target(refuseUnlessLoading("Date()", 0)).toString(),
    construct: (target, args, newTarget) =>
      Reflect.construct(target, args.length === 0 ? [refuseUnlessLoading("new Date()", 0)] : args, newTarget) as Date,
  });
  Date.prototype.constructor = Date;
  // These globals expose the clock or the garbage collector.
  for (const name of ["performance", "WeakRef", "FinalizationRegistry"]) Reflect.deleteProperty(globalThis, name);
}
