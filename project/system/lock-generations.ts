import { existsSync, lutimesSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { systemCodeOf } from "../../protocol/errors.js";
import { listFolder, PRIVATE_FILE, unlessMissing } from "./files.js";
import type { MachineProcess } from "./machines.js";

/** The target of a link that frees the lock. Record format 1 uses the same, so older stepflow versions can read it. */
const FREE = "null";
/** Old generations are removed in rare batches, since a tool that walks the folder fails on a file that vanishes. */
const KEPT_GENERATIONS = 16;

export interface LockHolder extends MachineProcess {
  purpose: "worker" | "command";
}

/** Encodes the holder as a link target: short enough to need no disk block, and with only archive-safe characters. */
function targetFor(generation: number, { purpose, pid, started, host, folder = "" }: LockHolder): string {
  return [generation, purpose, pid, started, host, folder].map(encodeURIComponent).join("+");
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
 * The files of a lock. Each acquisition or release adds a generation: a symbolic link named with the next number, which
 * only one process can create. The link points to an empty file whose name identifies the holder, so no link dangles.
 */
export class LockGenerations {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  pathOf(generation: number): string {
    return join(this.folder, String(generation));
  }

  /** The latest generation, or 0, and who took the lock in it. That process may have died since. */
  latest(): { generation: number; taker?: LockHolder } {
    const generation = this.highest();
    if (generation === 0) return { generation };
    const target = this.targetOf(generation);
    return target === undefined ? this.latest() : { generation, taker: holderOf(target) };
  }

  /** Takes the lock for `holder`, or frees it if there is none. Returns whether this process won the generation. */
  add(generation: number, holder?: LockHolder): boolean {
    const target = holder ? targetFor(generation, holder) : FREE;
    this.addFile(target);
    try {
      symlinkSync(target, this.pathOf(generation));
    } catch (error) {
      if (systemCodeOf(error) === "EEXIST") return false;
      throw error;
    }
    // A slow process can create a number that was used and removed long ago.
    const isLatest = this.highest() === generation;
    if (isLatest) this.removeOld(generation);
    else if (holder) rmSync(this.pathOf(generation), { force: true });
    return isLatest;
  }

  renew(generation: number): void {
    lutimesSync(this.pathOf(generation), new Date(), new Date());
  }

  askToLeave(generation: number): void {
    this.addFile(`${generation}.evicted`);
  }

  isAskedToLeave(generation: number): boolean {
    return existsSync(join(this.folder, `${generation}.evicted`));
  }

  /** Gives the generation's link a target, so that it does not dangle. */
  addTarget(generation: number): void {
    this.addFile(this.targetOf(generation) ?? FREE);
  }

  /** Whether the generation is from record format 1, and has a dangling link or a file with JSON for its name. */
  needsRepair(generation: number): boolean {
    return generation > 0 && (!existsSync(this.pathOf(generation)) || isJson(this.targetOf(generation) ?? FREE));
  }

  private highest(): number {
    return Math.max(0, ...listFolder(this.folder).map(Number).filter(Number.isInteger));
  }

  private targetOf(generation: number): string | undefined {
    try {
      return unlessMissing(() => readlinkSync(this.pathOf(generation)));
    } catch (error) {
      // A copy made by following symbolic links has a plain file here instead of a link.
      if (systemCodeOf(error) === "EINVAL") return FREE;
      throw error;
    }
  }

  private addFile(name: string): void {
    writeFileSync(join(this.folder, name), "", { mode: PRIVATE_FILE, flag: "a" });
  }

  /** A link sorts before its target, and so is removed first. */
  private removeOld(generation: number): void {
    const isUpgrade = this.needsRepair(generation - 1);
    if (!isUpgrade && generation % KEPT_GENERATIONS !== 0) return;
    const oldestKept = isUpgrade ? generation : generation - KEPT_GENERATIONS;
    for (const name of listFolder(this.folder))
      if (Number.parseInt(name, 10) < oldestKept || isJson(name)) rmSync(join(this.folder, name), { force: true });
  }
}
