import { nondeterministic } from "../../../protocol/setup/script-api.js";

function refuse(call: Parameters<typeof nondeterministic>[0]): never {
  throw new Error(nondeterministic(call));
}

/** Disables the clock and random numbers. Dates that are given a value work as usual, in UTC. */
export function enforceDeterminism(): void {
  Math.random = () => refuse("Math.random()");
  Date.now = () => refuse("Date.now()");
  globalThis.Date = new Proxy(Date, {
    apply: () => refuse("Date()"),
    construct: (target, args, newTarget) =>
      args.length === 0 ? refuse("new Date()") : (Reflect.construct(target, args, newTarget) as Date),
  });
  Date.prototype.constructor = Date;
  // These globals expose the clock or the garbage collector.
  for (const name of ["performance", "WeakRef", "FinalizationRegistry"]) Reflect.deleteProperty(globalThis, name);
}
