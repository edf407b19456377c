import { existsSync, lutimesSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { systemCodeOf } from "../../protocol/errors.js";
import { listFolder, PRIVATE_FILE, unlessMissing } from "./files.js";
import type { MachineProcess } from "./machines.js";

/** The target of a link that frees the lock. Record format 1 has the same, so its release can take the lock next. */
const FREE = "null";
/** Old turns are removed seldom and together, since a tool that walks the folder fails on a file that vanishes. */
const KEPT_TURNS = 16;

export interface LockHolder extends MachineProcess {
  purpose: "worker" | "command";
}

/** The name is short enough for a link that needs no disk space, and has only characters that archives accept. */
function targetFor(turn: number, { purpose, pid, started, host, folder = "" }: LockHolder): string {
  return [turn, purpose, pid, started, host, folder].map(encodeURIComponent).join("+");
}

/** In record format 1, a link's target is JSON, and no file has that name. */
function isJson(target: string): boolean {
  return target.startsWith("{");
}

function holderOf(target: string): LockHolder | undefined {
  if (target === FREE) return undefined;
  if (isJson(target)) return JSON.parse(target) as LockHolder;
  const [, purpose, pid, started = "", host = "", folder] = target.split("+").map(decodeURIComponent);
  return { purpose: purpose as LockHolder["purpose"], pid: Number(pid), started, host, folder };
}

/**
 * The files of a lock. Each time that it is taken or freed is a turn: a symbolic link with the next number, which only
 * one process can create. It points to an empty file whose name says who took the lock, so no link dangles.
 */
export class LockTurns {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  pathOf(turn: number): string {
    return join(this.folder, String(turn));
  }

  /** The latest turn, or 0, and who took the lock in it. That process may have died since. */
  latest(): { turn: number; taker?: LockHolder } {
    const turn = this.highest();
    if (turn === 0) return { turn };
    const target = this.targetOf(turn);
    return target === undefined ? this.latest() : { turn, taker: holderOf(target) };
  }

  /** Takes the lock for `holder`, or frees it. Says whether this process got the turn. */
  add(turn: number, holder?: LockHolder): boolean {
    const target = holder ? targetFor(turn, holder) : FREE;
    this.addFile(target);
    try {
      symlinkSync(target, this.pathOf(turn));
    } catch (error) {
      if (systemCodeOf(error) === "EEXIST") return false;
      throw error;
    }
    // A slow process can create a number that was used and removed long ago.
    const isLatest = this.highest() === turn;
    if (isLatest) this.removeOld(turn);
    else if (holder) rmSync(this.pathOf(turn), { force: true });
    return isLatest;
  }

  renew(turn: number): void {
    lutimesSync(this.pathOf(turn), new Date(), new Date());
  }

  askToLeave(turn: number): void {
    this.addFile(`${turn}.evicted`);
  }

  isAskedToLeave(turn: number): boolean {
    return existsSync(join(this.folder, `${turn}.evicted`));
  }

  /** Gives the turn's link a target, so that it does not dangle. */
  addTarget(turn: number): void {
    this.addFile(this.targetOf(turn) ?? FREE);
  }

  /** Whether the turn is from record format 1, and has a dangling link or a file with JSON for its name. */
  needsRepair(turn: number): boolean {
    return turn > 0 && (!existsSync(this.pathOf(turn)) || isJson(this.targetOf(turn) ?? FREE));
  }

  private highest(): number {
    return Math.max(0, ...listFolder(this.folder).map(Number).filter(Number.isInteger));
  }

  private targetOf(turn: number): string | undefined {
    try {
      return unlessMissing(() => readlinkSync(this.pathOf(turn)));
    } catch (error) {
      // A copy that follows links has a plain file here.
      if (systemCodeOf(error) === "EINVAL") return FREE;
      throw error;
    }
  }

  private addFile(name: string): void {
    writeFileSync(join(this.folder, name), "", { mode: PRIVATE_FILE, flag: "a" });
  }

  /** A link sorts before its target, and so is removed first. */
  private removeOld(turn: number): void {
    const isUpgrade = this.needsRepair(turn - 1);
    if (!isUpgrade && turn % KEPT_TURNS !== 0) return;
    const oldestKept = isUpgrade ? turn : turn - KEPT_TURNS;
    for (const name of listFolder(this.folder))
      if (Number.parseInt(name, 10) < oldestKept || isJson(name)) rmSync(join(this.folder, name), { force: true });
  }
}
