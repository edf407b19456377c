import { lstatSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { folderId } from "./folders.js";
import { BOOT_ID, isAlive, type ProcessIdentity } from "./processes.js";

/** How long a process on another machine may be silent before it is considered dead. */
export const LEASE_MS = 10_000;

/** Identifies the machine, whose processes can see each other. On Linux, each boot and container has its own id. */
export const MACHINE = BOOT_ID ? `${BOOT_ID}:${readlinkSync("/proc/self/ns/pid")}` : hostname();

export interface MachineProcess extends ProcessIdentity {
  host: string;
  /** The {@link folderId} of the folder in which this was recorded. Record format 1 lacks it. */
  folder?: string;
}

/** Whether the folder `path` is a copy, in which case the recorded process belongs to the original. */
export function isCopiedRecord({ host, folder }: MachineProcess, path: string): boolean {
  if (host !== MACHINE || folder === undefined) return false;
  return folder !== (folderId(path) ?? folder);
}

/** Whether the process is alive. A process on another machine counts as alive while it keeps touching `lease`. */
export function isAliveAnywhere(process: MachineProcess, lease: string): boolean {
  if (isAlive(process)) return true;
  const touchedAt = process.host === MACHINE ? undefined : lstatSync(lease, { throwIfNoEntry: false })?.mtimeMs;
  return touchedAt !== undefined && Date.now() - touchedAt < LEASE_MS;
}
