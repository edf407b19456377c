import { existsSync, lutimesSync, mkdirSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { systemCodeOf } from "../../protocol/errors.js";
import { listFolder, PRIVATE_FILE, PRIVATE_FOLDER, unlessMissing } from "./files.js";
import { HOST, type HostedProcess, isAliveAnywhere } from "./hosts.js";
import { endProcess, identifySelf, isAlive } from "./processes.js";
import { waitUntil } from "./wait.js";

const RENEW_EVERY_MS = 500;

export interface LockHolder extends HostedProcess {
  purpose: "worker" | "command";
}

interface Holding {
  /** Told of each holder that is in the way. */
  whileHeld?: (holder: LockHolder) => Promise<void> | void;
  /** Called once if this process is asked to let go, or has been silent for so long that another host took the lock. */
  onEvicted?: () => void;
}

/**
 * A lock between processes. On one host, a crash frees it at once and a frozen holder keeps it. To other hosts it is a
 * lease, which its holder renews.
 *
 * It is a folder of numbered symbolic links, of which the highest names the holder. Taking or freeing it creates the
 * next number, which only one process can do, so two that find a dead holder cannot both take over.
 */
export class Lock {
  private readonly folder: string;
  private lease: { turn: number; renewals: NodeJS.Timeout } | undefined;

  constructor(folder: string) {
    this.folder = folder;
  }

  holder(): LockHolder | undefined {
    return this.current().holder;
  }

  tryAcquire(purpose: LockHolder["purpose"], onEvicted?: Holding["onEvicted"]): boolean {
    mkdirSync(this.folder, { recursive: true, mode: PRIVATE_FOLDER });
    const { turn: last, holder } = this.current();
    const turn = last + 1;
    if (holder || !this.write(turn, { ...identifySelf(), host: HOST, purpose })) return false;
    let tell = onEvicted;
    const renew = (): void => {
      if (this.renew(turn)) return;
      tell?.();
      tell = undefined;
    };
    this.lease = { turn, renewals: setInterval(renew, RENEW_EVERY_MS).unref() };
    return true;
  }

  release(): void {
    const { lease } = this;
    if (!lease) return;
    this.lease = undefined;
    clearInterval(lease.renewals);
    const free = (): void => {
      try {
        unlessMissing(() => this.write(lease.turn + 1, null));
      } catch {
        // As on a full disk. Nobody else could take it meanwhile either.
        setTimeout(free, RENEW_EVERY_MS).unref();
      }
    };
    free();
  }

  /** Waits for the lock and holds it during `work`. */
  async hold<T>(work: () => Promise<T>, { whileHeld, onEvicted }: Holding = {}): Promise<T> {
    await waitUntil(async () => {
      const holder = this.holder();
      if (holder) await whileHeld?.(holder);
      return this.tryAcquire("command", onEvicted);
    });
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  /** Asks the holder to let go. */
  evict(): void {
    const { turn, holder } = this.current();
    if (holder) writeFileSync(this.noticePath(turn), "", { mode: PRIVATE_FILE });
  }

  /** Kills the holder if it is a worker. One on another host is asked to exit. */
  async endWorker(): Promise<void> {
    const holder = this.holder();
    if (holder?.purpose !== "worker") return;
    if (isAlive(holder)) await endProcess(holder, 0);
    else this.evict();
  }

  private noticePath(turn: number): string {
    return join(this.folder, `${turn}.evicted`);
  }

  /** Says whether the holder may go on. A folder that was removed, or cannot be reached, has no other holder either. */
  private renew(turn: number): boolean {
    try {
      if (this.turns().some((other) => other > turn)) return false;
      lutimesSync(join(this.folder, String(turn)), new Date(), new Date());
      return !existsSync(this.noticePath(turn));
    } catch {
      return true;
    }
  }

  private turns(): number[] {
    return listFolder(this.folder).map(Number).filter(Number.isInteger);
  }

  private current(): { turn: number; holder?: LockHolder } {
    const turn = Math.max(0, ...this.turns());
    if (turn === 0) return { turn };
    const link = join(this.folder, String(turn));
    const target = unlessMissing(() => readlinkSync(link));
    if (target === undefined) return this.current();
    const holder = JSON.parse(target) as LockHolder | null;
    return holder && isAliveAnywhere(holder, link) ? { turn, holder } : { turn };
  }

  private write(turn: number, holder: LockHolder | null): boolean {
    try {
      symlinkSync(JSON.stringify(holder), join(this.folder, String(turn)));
    } catch (error) {
      if (systemCodeOf(error) === "EEXIST") return false;
      throw error;
    }
    // A slow process can create a number that was used and tidied away long ago.
    if (this.turns().some((other) => other > turn)) return false;
    for (const name of listFolder(this.folder))
      if (Number.parseInt(name, 10) < turn) rmSync(join(this.folder, name), { force: true });
    return true;
  }
}
