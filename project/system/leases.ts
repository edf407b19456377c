// Stops a process from writing once another has taken one of its locks, as after a long freeze in a fleet.

/** This process has lost a lock to another process, which has taken over its work. */
export class LeaseLostError extends Error {
  override readonly name = "LeaseLostError";

  constructor() {
    super("Another worker has taken over from this one, so it may not write any more.");
  }
}

interface Lease {
  /** Returns whether this process still holds the lock. */
  confirm(): boolean;
}

/** The locks that this process holds, and that guard its writes. */
export const heldLeases = new Set<Lease>();

/** To be called just before each write to the records or to a workspace, and before closing an execution. */
export function checkLeases(): void {
  for (const lease of heldLeases) if (!lease.confirm()) throw new LeaseLostError();
}
