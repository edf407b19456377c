import { mkdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { systemCodeOf } from "../../protocol/errors.js";
import { listFolder, PRIVATE_FOLDER, unlessMissing } from "./files.js";
import { identifySelf, isAlive, type ProcessIdentity } from "./processes.js";
import { waitUntil } from "./wait.js";

export interface LockHolder extends ProcessIdentity {
  purpose: "worker" | "command";
}

/**
 * A lock between processes that a crash frees at once, and that a frozen holder keeps.
 *
 * It is a folder of numbered symbolic links, of which the highest names the holder. Taking or freeing it creates the
 * next number, which only one process can do, so two that find a dead holder cannot both take over.
 */
export class Lock {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  holder(): LockHolder | undefined {
    return this.current().holder;
  }

  tryAcquire(purpose: LockHolder["purpose"]): boolean {
    mkdirSync(this.folder, { recursive: true, mode: PRIVATE_FOLDER });
    const { turn, holder } = this.current();
    return !holder && this.write(turn + 1, { ...identifySelf(), purpose });
  }

  release(): void {
    const { turn, holder } = this.current();
    if (holder?.pid === process.pid) this.write(turn + 1, null);
  }

  /** Waits for the lock and holds it during `work`. `whileHeld` is told of each holder that is in the way. */
  async hold<T>(work: () => Promise<T>, whileHeld?: (holder: LockHolder) => Promise<void>): Promise<T> {
    await waitUntil(async () => {
      const holder = this.holder();
      if (holder) await whileHeld?.(holder);
      return this.tryAcquire("command");
    });
    try {
      return await work();
    } finally {
      this.release();
    }
  }

  private turns(): number[] {
    return listFolder(this.folder).map(Number).filter(Number.isInteger);
  }

  private current(): { turn: number; holder?: LockHolder } {
    const turn = Math.max(0, ...this.turns());
    if (turn === 0) return { turn };
    const target = unlessMissing(() => readlinkSync(join(this.folder, String(turn))));
    if (target === undefined) return this.current();
    const holder = JSON.parse(target) as LockHolder | null;
    return holder && isAlive(holder) ? { turn, holder } : { turn };
  }

  private write(turn: number, holder: LockHolder | null): boolean {
    try {
      symlinkSync(JSON.stringify(holder), join(this.folder, String(turn)));
    } catch (error) {
      if (systemCodeOf(error) === "EEXIST") return false;
      throw error;
    }
    // A slow process can create a number that was used and tidied away long ago.
    const turns = this.turns();
    if (turns.some((other) => other > turn)) return false;
    for (const old of turns) if (old < turn) rmSync(join(this.folder, String(old)), { force: true });
    return true;
  }
}
