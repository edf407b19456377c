function refuse(what: string, instead: string): never {
  throw new Error(`${what} is not available, because a script must take the same path when it is resumed. ${instead}`);
}

/** Takes the clock and chance away. Dates that are given a value work as usual, in UTC. */
export function enforceDeterminism(): void {
  const passTime = "Pass the time in with --args.";
  Math.random = () => refuse("Math.random()", "Vary by an item's index, or pass a seed in with --args.");
  Date.now = () => refuse("Date.now()", passTime);
  globalThis.Date = new Proxy(Date, {
    apply: () => refuse("Date()", passTime),
    construct: (target, args, newTarget) =>
      args.length === 0 ? refuse("new Date()", passTime) : (Reflect.construct(target, args, newTarget) as Date),
  });
  Date.prototype.constructor = Date;
  // What these show depends on the clock or the garbage collector.
  for (const name of ["performance", "WeakRef", "FinalizationRegistry"]) Reflect.deleteProperty(globalThis, name);
}
