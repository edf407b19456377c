import { closeSync, openSync, realpathSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { isInside } from "../paths.js";
import { unlessMissing } from "./files.js";
import { folderId, makePrivateFolder } from "./folders.js";
import { heldLeases } from "./leases.js";
import { LockGenerations, type LockHolder } from "./lock-generations.js";
import { isAliveAnywhere, isCopiedRecord, LEASE_MS, MACHINE } from "./machines.js";
import { directoryOf, endProcess, identifySelf, isAlive } from "./processes.js";
import { waitUntil } from "./wait.js";

const RENEW_EVERY_MS = 500;
/** After this long without a renewal, another machine may be about to take the lock. */
const LAPSE_MS = LEASE_MS / 2;

interface Holding {
  /** Called with the current holder on each poll while the lock is taken. */
  whileHeld?: (holder: LockHolder) => Promise<void> | void;
  /** Called once if this process is asked to release the lock, or finds that another process has taken it. */
  onEvicted?: () => void;
  /** Called twice a second. While it returns false, the lease is not renewed. */
  shouldRenew?: () => boolean;
  /** The lock is only a signal to other processes, so this process may keep writing after losing it. */
  isAdvisory?: boolean;
}

interface Lease {
  generation: number;
  holder: LockHolder;
  /** Keeps the folder open, so that its inode is not reused. */
  descriptor: number;
  /** Wall-clock time, since other machines compare it with theirs. */
  renewedAt: number;
  /** Set when a renewal found the lock's links deleted. */
  wasMissed?: true;
}

/**
 * A lock between processes. On one machine, a crash frees it at once and a frozen holder keeps it. To other machines it
 * is a lease, which the holder must renew. A copy of the lock's folder is a separate lock, which starts out free.
 */
export class Lock {
  private readonly folder: string;
  private readonly generations: LockGenerations;
  private lease: Lease | undefined;
  private renewals: NodeJS.Timeout | undefined;

  constructor(folder: string) {
    this.folder = folder;
    this.generations = new LockGenerations(folder);
  }

  holder(): LockHolder | undefined {
    return this.current().holder;
  }

  tryAcquire(purpose: LockHolder["purpose"], { onEvicted, shouldRenew, isAdvisory }: Holding = {}): boolean {
    if (!this.take(purpose)) return false;
    if (!isAdvisory) heldLeases.add(this);
    let tell = onEvicted;
    const renew = (): void => {
      if (shouldRenew?.() === false || this.renew()) return;
      tell?.();
      tell = undefined;
    };
    this.renewals = setInterval(renew, RENEW_EVERY_MS).unref();
    return true;
  }

  release(): void {
    const { lease } = this;
    if (!lease) return;
    this.lease = undefined;
    heldLeases.delete(this);
    clearInterval(this.renewals);
    const free = (): void => {
      try {
        if (this.isCurrent(lease)) unlessMissing(() => this.generations.add(lease.generation + 1));
        closeSync(lease.descriptor);
      } catch {
        // Retry, for example on a full disk, where no other process could take the lock either.
        setTimeout(free, RENEW_EVERY_MS).unref();
      }
    };
    free();
  }

  /** Waits for the lock and holds it during `work`. */
  async hold<T>(work: () => Promise<T>, holding: Holding = {}): Promise<T> {
    await waitUntil(async () => {
      const holder = this.holder();
      if (holder) await holding.whileHeld?.(holder);
      return this.tryAcquire("command", holding);
    });
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  /**
   * Returns whether this process still holds the lock. A lapsed lease is renewed by taking the next generation, so that
   * this process and a competing one cannot both succeed.
   */
  confirm(): boolean {
    const { lease, generations } = this;
    if (!lease || Date.now() - lease.renewedAt < LAPSE_MS) return lease !== undefined;
    // The lock's links were deleted, so no other process holds it either.
    if (generations.latest().generation < lease.generation) return true;
    if (!this.isCurrent(lease) || !generations.add(lease.generation + 1, lease.holder)) return false;
    lease.generation++;
    lease.renewedAt = Date.now();
    return true;
  }

  /** Asks the holder to release the lock. */
  evict(): void {
    const { generation, holder } = this.current();
    if (holder) this.generations.askToLeave(generation);
  }

  /** Kills the holder if it is a worker. A worker on another machine is asked to exit instead. */
  async endWorker(): Promise<void> {
    const holder = this.holder();
    if (holder?.purpose !== "worker") return;
    if (isAlive(holder)) await endProcess(holder, 0);
    else this.evict();
  }

  /** Repairs the dangling link of a lock in record format 1. The current holder, if any, keeps the lock. */
  repair(): void {
    if (!this.generations.needsRepair(this.generations.latest().generation)) return;
    const { generation, holder } = this.current();
    if (holder) this.generations.addTarget(generation);
    else this.generations.add(generation + 1);
  }

  private take(purpose: LockHolder["purpose"]): boolean {
    makePrivateFolder(this.folder);
    const { generation: last, holder: other } = this.current();
    if (other) return false;
    const holder = { purpose, ...identifySelf(), host: MACHINE, folder: folderId(this.folder) };
    if (!this.generations.add(last + 1, holder)) return false;
    const before = this.lease;
    this.lease = { generation: last + 1, holder, descriptor: openSync(this.folder, "r"), renewedAt: Date.now() };
    if (before) closeSync(before.descriptor);
    return true;
  }

  /** Returns whether this process may keep the lock. True if the folder is gone or unreachable: nobody else has it. */
  private renew(): boolean {
    const { lease, generations } = this;
    try {
      if (!lease || !this.confirm()) return false;
      if (!this.isCurrent(lease)) {
        if (generations.latest().generation >= lease.generation) return false;
        // Retake a lock whose links were deleted, but only on the next renewal, or a running `git clean` could fail.
        if (lease.wasMissed) return this.take(lease.holder.purpose);
        lease.wasMissed = true;
        return true;
      }
      const renewedAt = Date.now();
      generations.renew(lease.generation);
      lease.renewedAt = renewedAt;
      return !generations.isAskedToLeave(lease.generation);
    } catch {
      return true;
    }
  }

  private isCurrent({ generation, holder }: Lease): boolean {
    return isDeepStrictEqual(this.generations.latest(), { generation, taker: holder });
  }

  private current(): { generation: number; holder?: LockHolder } {
    const { generation, taker } = this.generations.latest();
    const isHeld = taker && isAliveAnywhere(taker, this.generations.pathOf(generation)) && !this.isCopy(taker);
    return isHeld ? { generation, holder: taker } : { generation };
  }

  private isCopy(taker: LockHolder): boolean {
    if (taker.folder !== undefined) return isCopiedRecord(taker, this.folder);
    // Record format 1 has no folder id, but a worker's working directory is its project.
    const project = taker.purpose === "worker" && isAlive(taker) ? directoryOf(taker.pid) : undefined;
    return project !== undefined && !isInside(project, unlessMissing(() => realpathSync(this.folder)) ?? project);
  }
}
