import { digest } from "../../protocol/digest.js";
import { stepflowHome } from "../paths.js";
import { readJson, writeJson } from "../system/files.js";
import { MACHINE } from "../system/machines.js";
import { endProcess, type ProcessIdentity } from "../system/processes.js";

/** What the host does for schedules. It holds only for as long as the processes in it live. */
export interface ServiceRecord {
  host: ProcessIdentity;
  workers: ProcessIdentity[];
  /** By id, the schedules whose environment the host has. `problem` says why its worker does not fire one. */
  schedules: Record<string, { worker?: ProcessIdentity; problem?: string }>;
}

/** Machines may share a home folder, so each has its own record. */
function recordPath(): string {
  return stepflowHome("host", `${digest(MACHINE, 8)}.schedules.json`);
}

export function readServiceRecord(): ServiceRecord | undefined {
  return readJson(recordPath());
}

export function writeServiceRecord(record: ServiceRecord): Promise<void> {
  return writeJson(recordPath(), record);
}

export function lostEnvironment(name: string): string {
  return `Its environment, which is kept only in memory, was lost to a reboot or to \`engine stop\`. From a shell with your keys: stepflow schedule resume ${name}`;
}

/** A worker that outlived the host would start the next one. */
export async function endScheduleWorkers(): Promise<void> {
  await Promise.all(readServiceRecord()?.workers.map((worker) => endProcess(worker)) ?? []);
}
